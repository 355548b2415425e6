#include "runtime/profile/Labels.h"

#include "runtime/format/Sizes.h"

#include <algorithm>
#include <array>
#include <format>

namespace dtc::runtime {
namespace {

using format::resolve;

/// A layer's name is the user's, and recurs in every event of a trace.
constexpr std::size_t kMaxNameBytes = 120;

std::string lowerCase(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

std::string nameOf(format::ElementType type) { return lowerCase(EnumNameElementType(type)); }

std::string shapeOf(const format::MatmulT &matmul, const format::Slot &slot) {
  std::string text = nameOf(matmul.type) + ' ';
  for (const format::BatchLoop &loop : matmul.batch)
    text += std::format("{}*", resolve(loop.extent(), slot));
  const auto order = [](const format::Matrix &matrix) {
    return matrix.column_stride() == 1 ? 'n' : 't';
  };
  text += std::format("{}x{}x{} {}{}", resolve(matmul.m, slot), resolve(matmul.n, slot),
                      resolve(matmul.k, slot), order(matmul.a), order(matmul.b));
  return text + (matmul.accumulate ? " +c" : "") + (matmul.bias >= 0 ? " +bias" : "");
}

std::string shapeOf(const format::AttentionT &attention, const format::Slot &slot) {
  return std::format("{} {}*{}*{}x{}x{}{}{}", nameOf(attention.type),
                     resolve(attention.batch, slot), attention.heads, attention.query_length,
                     attention.key_length, attention.head_size, attention.causal ? " causal" : "",
                     attention.masked ? " masked" : "");
}

/// Such as "56x56 by 3x3/2x2", without the leading axes of one position.
std::string shapeOf(std::span<const format::WindowAxis> axes) {
  while (axes.size() > 1 && axes.front().inputs() == 1 && axes.front().taps() == 1)
    axes = axes.subspan(1);
  const auto along = [&](std::int64_t (format::WindowAxis::*number)() const) {
    std::string text;
    for (const format::WindowAxis &axis : axes)
      text += std::format("{}{}", text.empty() ? "" : "x", (axis.*number)());
    return text;
  };
  return std::format("{} by {}/{}", along(&format::WindowAxis::inputs),
                     along(&format::WindowAxis::taps), along(&format::WindowAxis::stride));
}

std::string shapeOf(const format::ConvolutionT &convolution, const format::Slot &slot) {
  constexpr std::array kResults = {"", " dx", " dw"};
  return std::format("{} {}*{} {}*{}>{}{}", nameOf(convolution.type),
                     resolve(convolution.batch, slot), shapeOf(convolution.axes),
                     convolution.groups, convolution.in_channels / convolution.groups,
                     convolution.out_channels / convolution.groups,
                     kResults.at(static_cast<std::size_t>(convolution.result)));
}

std::string shapeOf(const format::OperationUnion &operation, const format::Slot &slot) {
  if (const format::MatmulT *matmul = operation.AsMatmul())
    return shapeOf(*matmul, slot);
  if (const format::AttentionT *attention = operation.AsAttention())
    return shapeOf(*attention, slot);
  if (const format::AttentionGradientT *gradient = operation.AsAttentionGradient())
    return shapeOf(*gradient->forward, slot);
  if (const format::ConvolutionT *convolution = operation.AsConvolution())
    return shapeOf(*convolution, slot);
  if (const format::PoolT *pool = operation.AsPool())
    return std::format("{} {}*{} {}", nameOf(pool->type), resolve(pool->batch, slot),
                       shapeOf(pool->axes), pool->channels);
  return "";
}

Work workFrom(const format::StageT &stage, int number, const format::Cost &cost) {
  if (number < 0)
    return {.op = "unnamed", .cost = cost};
  const format::OriginT &origin = *stage.origins[number];
  return {.op = origin.op.substr(0, kMaxNameBytes),
          .layer = origin.layer.substr(0, kMaxNameBytes),
          .phase = origin.phase,
          .cost = cost};
}

} // namespace

std::vector<Work> workOf(const format::StageT &stage, const format::CommandT &command,
                         const format::Slot &slot) {
  const format::Cost whole = costOf(command, slot);
  const format::SweepT *sweep = command.operation.AsSweep();
  if (sweep == nullptr) {
    Work work = workFrom(stage, command.origin, whole);
    work.shape = shapeOf(command.operation, slot);
    return {work};
  }
  std::vector<Work> parts;
  for (const auto &launch : sweep->launches) {
    Work &work = parts.emplace_back(workFrom(stage, launch->origin, costOf(*launch, slot)));
    work.share = whole.bytes > 0 ? work.cost.bytes / whole.bytes
                                 : 1 / static_cast<double>(sweep->launches.size());
  }
  return parts;
}

const format::OriginT *originOf(const format::StageT &stage, const format::CommandT &command) {
  return command.origin < 0 ? nullptr : stage.origins[command.origin].get();
}

std::string_view nameOf(format::Phase phase) {
  constexpr std::array kNames = {"forward", "recompute", "backward", "weight_gradient", "update"};
  static_assert(kNames.size() == static_cast<std::size_t>(format::Phase::MAX) + 1);
  return kNames.at(static_cast<std::size_t>(phase));
}

int ticketOf(const format::CommandT &command) {
  if (const format::AllReduceT *allReduce = command.operation.AsAllReduce())
    return allReduce->ticket;
  if (const format::CollectiveT *collective = command.operation.AsCollective())
    return collective->ticket;
  if (const format::ExchangeT *exchange = command.operation.AsExchange())
    return exchange->ticket;
  return -1;
}

std::string describeTraffic(const format::CommandT &command) {
  const auto along = [](std::string_view kind, format::Axis axis) {
    return std::format("{} along {}", kind, lowerCase(EnumNameAxis(axis)));
  };
  if (const format::AllReduceT *allReduce = command.operation.AsAllReduce())
    return along("all_reduce", allReduce->axis);
  const format::CollectiveT *collective = command.operation.AsCollective();
  if (collective == nullptr)
    return along("exchange", format::Axis::Pipeline);
  constexpr std::array kKinds = {"all_gather", "reduce_scatter", "take"};
  return along(kKinds.at(static_cast<std::size_t>(collective->kind)), collective->axis);
}

} // namespace dtc::runtime
