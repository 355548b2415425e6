#include "runtime/cuda/Convolutions.h"

#include "runtime/format/Sizes.h"
#include "runtime/format/Windows.h"

#include <algorithm>

namespace dtc::runtime::gpu {
namespace {

using format::ConvolutionResult;
using format::ElementType;

constexpr std::int64_t kMinGroupChannels = 16;

/// The same convolution, from a later row on.
format::ConvolutionT fromRow(format::ConvolutionT convolution, std::int64_t row) {
  const format::WindowCounts counts(convolution.axes);
  const std::uint64_t skipped = row * format::byteWidth(convolution.type);
  convolution.input += skipped * counts.inputs * convolution.in_channels;
  convolution.output += skipped * counts.outputs * convolution.out_channels;
  return convolution;
}

} // namespace

void runConvolution(Gpu &gpu, Products &products, const format::ConvolutionT &convolution,
                    const format::Slot &slot) {
  const auto launch = [&](const Calls &calls) { gpu.launcher.launch(calls, gpu.streams.compute); };
  const std::int64_t rows = format::resolve(convolution.batch, slot);
  if (isPointwise(convolution))
    return products.run(productOf(convolution, rows, 0, convolution.type), slot);
  if (rows == 0 ||
      (convolution.groups > 1 && convolution.in_channels / convolution.groups < kMinGroupChannels))
    return launch(callsFor(convolution, slot, gpu.memory));

  // What is summed further stays in fp32: the windows' gradients, and the weight's over the rows.
  const bool folds = convolution.result == ConvolutionResult::InputGradient;
  const bool sumsRows = convolution.result == ConvolutionResult::WeightGradient;
  const format::WindowScratch needs(convolution);
  const auto together =
      static_cast<std::int64_t>((convolution.scratch_bytes - needs.weightBytes) / needs.rowBytes);
  const std::uint64_t sums = convolution.scratch + (together * needs.rowBytes);
  const Address windows = gpu.memory.at(convolution.scratch);
  for (std::int64_t row = 0; row < rows; row += together) {
    const std::int64_t count = std::min(together, rows - row);
    const format::ConvolutionT part = fromRow(convolution, row);
    format::ConvolutionT unfolded = part;
    unfolded.input = convolution.scratch;
    if (!folds)
      launch(unfoldCalls(part, count, windows, gpu.memory));
    for (std::int64_t group = 0; group < convolution.groups; ++group) {
      format::MatmulT product =
          productOf(unfolded, count, group, folds ? ElementType::F32 : convolution.type);
      if (sumsRows) {
        product.c = {sums + (group * (needs.weightBytes / convolution.groups)),
                     product.c.row_stride(), 1};
        product.accumulate = row > 0;
      }
      products.run(product, slot, folds || sumsRows ? ElementType::F32 : convolution.type);
    }
    if (folds)
      launch(foldCalls(part, count, windows, gpu.memory));
  }
  if (sumsRows) {
    const Move move = {.to = gpu.memory.at(convolution.weight),
                       .from = gpu.memory.at(sums),
                       .length = static_cast<std::int64_t>(needs.weightBytes / sizeof(float))};
    launch(callsFor({&move, 1}, convolution.type, ElementType::F32));
  }
}

} // namespace dtc::runtime::gpu
