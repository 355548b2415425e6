#include "runtime/format/Costs.h"

#include "runtime/format/Sizes.h"
#include "runtime/format/Windows.h"

namespace dtc::format {
namespace {

/// In double, which no product of sizes overflows.
template <typename... Factors>
double product(Factors... factors) {
  return (1.0 * ... * static_cast<double>(factors));
}

double amountOf(const Amount &amount, const Slot &slot) {
  return amount.fixed() + product(amount.per_row(), slot.rows);
}

double maskElements(const AttentionT &attention, std::int64_t batch) {
  const auto distinct = [](std::int64_t size, std::int64_t stride) {
    return stride == 0 ? 1 : size;
  };
  const Heads &mask = attention.mask;
  return product(distinct(batch, mask.batch_stride()),
                 distinct(attention.heads, mask.head_stride()),
                 distinct(attention.query_length, mask.position_stride()), attention.key_length);
}

} // namespace

Cost costOf(const LaunchT &launch, const Slot &slot) {
  return {amountOf(launch.flops, slot), amountOf(launch.heavy_operations, slot),
          amountOf(launch.bytes, slot)};
}

Cost costOf(const SweepT &sweep, const Slot &slot) {
  Cost cost;
  for (const auto &launch : sweep.launches)
    cost += costOf(*launch, slot);
  return cost;
}

Cost costOf(const MatmulT &matmul, const Slot &slot) {
  const std::int64_t m = resolve(matmul.m, slot);
  const std::int64_t n = resolve(matmul.n, slot);
  const std::int64_t k = resolve(matmul.k, slot);
  double a = product(m, k);
  double b = product(k, n);
  double c = product(m, n);
  for (const BatchLoop &loop : matmul.batch) {
    const double extent = product(resolve(loop.extent(), slot));
    a *= loop.a_stride() == 0 ? 1 : extent;
    b *= loop.b_stride() == 0 ? 1 : extent;
    c *= extent;
  }
  const double addend = matmul.accumulate ? c : product(matmul.bias >= 0 ? n : 0);
  return {.flops = product(2, c, k), .bytes = product(a + b + c + addend, byteWidth(matmul.type))};
}

Cost costOf(const AttentionT &attention, const Slot &slot) {
  const std::int64_t batch = resolve(attention.batch, slot);
  const double lines = product(batch, attention.heads, attention.query_length);
  const double keys = product(batch, attention.key_value_heads, attention.key_length);
  const double weights = attention.causal ? product(lines, attention.key_length + 1, 0.5)
                                          : product(lines, attention.key_length);
  const double floats = lines + (attention.masked ? maskElements(attention, batch) : 0);
  return {.flops = product(4, weights, attention.head_size),
          .heavyOperations = weights,
          .bytes = product(2, lines + keys, attention.head_size, byteWidth(attention.type)) +
                   product(floats, sizeof(float))};
}

Cost costOf(const AttentionGradientT &gradient, const Slot &slot) {
  const Cost forward = costOf(*gradient.forward, slot);
  return {forward.flops * 2.5, forward.heavyOperations, forward.bytes * 2};
}

Cost costOf(const ConvolutionT &convolution, const Slot &slot) {
  const std::int64_t rows = resolve(convolution.batch, slot);
  const WindowCounts counts(convolution.axes);
  const double weights =
      product(convolution.out_channels, counts.taps, convolution.in_channels / convolution.groups);
  const double elements = product(rows, counts.inputs, convolution.in_channels) +
                          product(rows, counts.outputs, convolution.out_channels) + weights +
                          product(convolution.bias >= 0 ? convolution.out_channels : 0);
  return {.flops = product(2, rows, counts.outputs, weights),
          .bytes = product(elements, byteWidth(convolution.type))};
}

Cost costOf(const PoolT &pool, const Slot &slot) {
  const double lines = product(resolve(pool.batch, slot), pool.channels);
  const WindowCounts counts(pool.axes);
  // A maximum's gradient finds the maximum again.
  const int passes = pool.kind == PoolKind::Max && pool.input_gradient >= 0 ? 2 : 1;
  return {.flops = product(passes, lines, counts.outputs, counts.taps),
          .bytes = product(lines, (passes * counts.inputs) + counts.outputs, byteWidth(pool.type))};
}

Cost costOf(const ScatterAddT &scatter, const Slot &slot) {
  const std::int64_t count = resolve(scatter.count, slot);
  const double updates = product(count, scatter.width);
  return {.flops = updates,
          .bytes = product(3, updates, sizeof(float)) + product(count, sizeof(std::int64_t))};
}

Cost costOf(const TopKT &topK, const Slot &) {
  return {.flops = product(topK.count), .bytes = product(topK.count, sizeof(float) + 1)};
}

Cost costOf(const TapeCopyT &copy, const Slot &slot) {
  return {.bytes = product(2, resolve(copy.rows, slot), copy.entry_bytes)};
}

Cost costOf(const CommandT &command, const Slot &slot) {
  if (command.slot >= 0 && slot.rows == 0)
    return {};
  const OperationUnion &operation = command.operation;
  switch (operation.type) {
  case Operation::Sweep:
    return costOf(*operation.AsSweep(), slot);
  case Operation::Matmul:
    return costOf(*operation.AsMatmul(), slot);
  case Operation::Attention:
    return costOf(*operation.AsAttention(), slot);
  case Operation::AttentionGradient:
    return costOf(*operation.AsAttentionGradient(), slot);
  case Operation::Convolution:
    return costOf(*operation.AsConvolution(), slot);
  case Operation::Pool:
    return costOf(*operation.AsPool(), slot);
  case Operation::ScatterAdd:
    return costOf(*operation.AsScatterAdd(), slot);
  case Operation::TopK:
    return costOf(*operation.AsTopK(), slot);
  case Operation::TapeCopy:
    return costOf(*operation.AsTapeCopy(), slot);
  default:
    return {};
  }
}

} // namespace dtc::format
