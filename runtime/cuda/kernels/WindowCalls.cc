#include "runtime/cuda/kernels/MakeCall.h"
#include "runtime/format/Windows.h"

#include <algorithm>

namespace dtc::runtime::gpu {
namespace {

using format::ConvolutionResult;
using format::ElementType;
using format::WindowCounts;

template <typename Command>
WindowParameter describeWindows(const Command &command, const Memory &memory) {
  const auto axisAt = [&](std::size_t index) {
    const format::WindowAxis &axis = command.axes[index];
    return WindowAxisParameter{axis.inputs(),   axis.outputs(), axis.taps(),       axis.stride(),
                               axis.dilation(), axis.padding(), axis.end_padding()};
  };
  return {.precision = format::toPrecision(command.type),
          .z = axisAt(0),
          .y = axisAt(1),
          .x = axisAt(2),
          .taps = WindowCounts(command.axes).taps,
          .input = memory.at(command.input),
          .output = memory.at(command.output)};
}

WindowParameter describe(const format::ConvolutionT &convolution, const Memory &memory) {
  WindowParameter p = describeWindows(convolution, memory);
  p.groups = convolution.groups;
  p.in = convolution.in_channels / p.groups;
  p.out = convolution.out_channels / p.groups;
  p.weight = memory.at(convolution.weight);
  p.bias = convolution.bias >= 0 ? memory.at(convolution.bias) : 0;
  return p;
}

/// A thread for each item of the result.
Calls callOf(std::string_view kernel, WindowParameter p, Address result, std::int64_t items) {
  p.result = result;
  p.items = items;
  Calls calls;
  addCall(calls, Module::Windows, kernel, {divideUp(items, kThreads)}, p);
  return calls;
}

void append(Calls &calls, const Calls &more) {
  calls.insert(calls.end(), more.begin(), more.end());
}

Calls weightGradientCalls(const format::ConvolutionT &convolution, std::int64_t rows,
                          const Memory &memory) {
  constexpr std::int64_t kPixelsPerPart = 64;
  constexpr std::int64_t kMaxParts = 1024;
  WindowParameter p = describe(convolution, memory);
  const std::int64_t count = convolution.out_channels * p.taps * p.in;
  const auto room = static_cast<std::int64_t>(convolution.scratch_bytes / sizeof(float)) / count;
  p.outputPixels = rows * WindowCounts(convolution.axes).outputs;
  p.parts = std::clamp<std::int64_t>(p.outputPixels / kPixelsPerPart, 1, std::min(room, kMaxParts));
  const Address sums = memory.at(convolution.scratch);
  Calls calls = callOf("convolveWeightGradient", p, sums, p.parts * count);
  append(calls, callsFor(Combine{.to = sums, .terms = sums, .ranks = p.parts, .count = count}));
  const Move move = {.to = p.weight, .from = sums, .length = count};
  append(calls, callsFor({&move, 1}, convolution.type, ElementType::F32));
  return calls;
}

} // namespace

Calls callsFor(const format::ConvolutionT &convolution, const format::Slot &slot,
               const Memory &memory) {
  const std::int64_t rows = format::resolve(convolution.batch, slot);
  const WindowCounts counts(convolution.axes);
  const WindowParameter p = describe(convolution, memory);
  if (convolution.result == ConvolutionResult::WeightGradient)
    return weightGradientCalls(convolution, rows, memory);
  if (convolution.result == ConvolutionResult::InputGradient)
    return callOf("convolveInputGradient", p, p.input,
                  rows * counts.inputs * convolution.in_channels);
  return callOf("convolve", p, p.output, rows * counts.outputs * convolution.out_channels);
}

Calls unfoldCalls(const format::ConvolutionT &convolution, std::int64_t rows, Address windows,
                  const Memory &memory) {
  WindowParameter p = describe(convolution, memory);
  const std::int64_t bytes = p.in * widthOf(p.precision);
  const std::uint64_t bits = bytes | p.input | windows;
  p.itemBytes = bits % 16 == 0 ? 16 : static_cast<int>(widthOf(p.precision));
  p.in = bytes / p.itemBytes;
  return callOf("unfold", p, windows,
                rows * WindowCounts(convolution.axes).outputs * p.groups * p.taps * p.in);
}

Calls foldCalls(const format::ConvolutionT &convolution, std::int64_t rows, Address windows,
                const Memory &memory) {
  WindowParameter p = describe(convolution, memory);
  const Address result = std::exchange(p.input, windows);
  return callOf("fold", p, result,
                rows * WindowCounts(convolution.axes).inputs * convolution.in_channels);
}

Calls callsFor(const format::PoolT &pool, const format::Slot &slot, const Memory &memory) {
  WindowParameter p = describeWindows(pool, memory);
  p.groups = pool.channels;
  p.in = p.out = 1;
  p.isMax = pool.kind == format::PoolKind::Max;
  p.countsPadding = pool.kind == format::PoolKind::AverageWithPadding;
  const std::int64_t lines = format::resolve(pool.batch, slot) * pool.channels;
  const WindowCounts counts(pool.axes);
  if (pool.input_gradient >= 0)
    return callOf("poolGradient", p, memory.at(pool.input_gradient), lines * counts.inputs);
  return callOf("pool", p, p.output, lines * counts.outputs);
}

} // namespace dtc::runtime::gpu
