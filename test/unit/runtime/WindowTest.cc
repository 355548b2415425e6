// What every Device must make of convolutions and poolings.
#include "runtime/executor/Validate.h"
#include "runtime/format/Windows.h"
#include "test/unit/runtime/Bench.h"

namespace dtc::test {
namespace {

using namespace format;
using Axes = std::vector<WindowAxis>;

struct Slide {
  Index inputs = 1;
  Index taps = 1;
  Index stride = 1;
  Index padding = 0;
  Index endPadding = padding;
  Index dilation = 1;
  /// Windows past the end padding.
  Index overhang = 0;
};

Axes axesOf(std::vector<Slide> slides) {
  slides.insert(slides.begin(), kWindowAxes - slides.size(), Slide());
  Axes axes;
  for (const auto &[inputs, taps, stride, padding, endPadding, dilation, overhang] : slides) {
    const Index room = padding + inputs + endPadding - ((taps - 1) * dilation) - 1;
    axes.emplace_back(inputs, (room / stride) + 1 + overhang, taps, stride, dilation, padding,
                      endPadding);
  }
  return axes;
}

/// For each tap of an output pixel: an input pixel, or one of these.
constexpr Index kPadding = -1;
constexpr Index kOverhang = -2;

std::vector<Index> windowAt(const Axes &axes, Index output) {
  Index inner = WindowCounts(axes).outputs;
  std::vector<Index> pixels = {output / inner};
  for (const WindowAxis &axis : axes) {
    inner /= axis.outputs();
    const Index start = (output / inner % axis.outputs() * axis.stride()) - axis.padding();
    for (const Index outer : std::exchange(pixels, {})) {
      for (Index tap = 0; tap < axis.taps(); ++tap) {
        const Index at = start + (tap * axis.dilation());
        if (outer == kOverhang || at >= axis.inputs() + axis.end_padding())
          pixels.push_back(kOverhang);
        else if (outer == kPadding || at < 0 || at >= axis.inputs())
          pixels.push_back(kPadding);
        else
          pixels.push_back((outer * axis.inputs()) + at);
      }
    }
  }
  return pixels;
}

Bench eachBench() {
  const InstructionSet instructions = eachInstructionSet();
  const ElementType type = eachFloatType();
  return {{.instructions = instructions}, type == ElementType::BF16 ? 1 : 3, type};
}

constexpr Index kMaxRows = 4;
constexpr Slot kSlot = {.rows = 3};

struct Layer {
  std::vector<Slide> slides;
  Index in;
  Index out;
  Index groups = 1;
};

/// A GPU's scratch takes two rows at a time.
ConvolutionT allocateConvolution(Bench &bench, const Layer &layer) {
  ConvolutionT convolution = {.type = bench.type,
                              .batch = perRow(1),
                              .axes = axesOf(layer.slides),
                              .groups = layer.groups,
                              .in_channels = layer.in,
                              .out_channels = layer.out};
  const WindowCounts counts(convolution.axes);
  convolution.input = bench.allocate(kMaxRows * counts.inputs * layer.in);
  convolution.weight = bench.allocate(layer.out * counts.taps * layer.in / layer.groups);
  convolution.output = bench.allocate(kMaxRows * counts.outputs * layer.out);
  const WindowScratch needs(convolution);
  convolution.scratch_bytes = needs.weightBytes + (2 * needs.rowBytes);
  if (testsCuda())
    convolution.scratch = bench.place(std::vector<std::byte>(convolution.scratch_bytes));
  return convolution;
}

void expect(Bench &bench, const ConvolutionT &convolution) {
  const WindowCounts counts(convolution.axes);
  const Index channels = convolution.out_channels;
  const Index in = convolution.in_channels / convolution.groups;
  double *input = &bench.at(convolution.input, 0);
  double *weight = &bench.at(convolution.weight, 0);
  double *output = &bench.at(convolution.output, 0);
  if (convolution.result == ConvolutionResult::InputGradient)
    std::fill_n(input, kSlot.rows * counts.inputs * convolution.in_channels, 0);
  if (convolution.result == ConvolutionResult::WeightGradient)
    std::fill_n(weight, channels * counts.taps * in, 0);
  for (Index pixel = 0; pixel < kSlot.rows * counts.outputs; ++pixel) {
    const std::vector<Index> window = windowAt(convolution.axes, pixel);
    for (Index out = 0; out < channels; ++out) {
      double &y = output[(pixel * channels) + out];
      if (convolution.result == ConvolutionResult::Output)
        y = convolution.bias >= 0 ? bench.at(convolution.bias, out) : 0;
      const Index group = out / (channels / convolution.groups);
      for (Index tap = 0; tap < counts.taps; ++tap) {
        for (Index i = 0; i < in && window[tap] >= 0; ++i) {
          double &x = input[(((window[tap] * convolution.groups) + group) * in) + i];
          double &w = weight[(((out * counts.taps) + tap) * in) + i];
          if (convolution.result == ConvolutionResult::Output)
            y += x * w;
          else if (convolution.result == ConvolutionResult::InputGradient)
            x += y * w;
          else
            w += x * y;
        }
      }
    }
  }
}

void checkAllResults(Bench &bench, const Layer &layer) {
  for (const ConvolutionResult result : EnumValuesConvolutionResult()) {
    ConvolutionT convolution = allocateConvolution(bench, layer);
    convolution.result = result;
    if (result == ConvolutionResult::Output && layer.out % 2 == 0)
      convolution.bias = static_cast<Index>(bench.allocate(layer.out));
    bench.device->run(convolution, kSlot);
    expect(bench, convolution);
    CAPTURE(layer.in, layer.out, layer.groups, result);
    bench.requireExpected(1e-4);
  }
}

TEST_CASE("convolutions and their gradients take any window and any groups", "[device]") {
  Bench bench = eachBench();
  for (const Layer &layer :
       std::vector<Layer>{{{{4}, {3}}, 5, 6},
                          {{{5, 1, 2}, {4, 1, 3}}, 3, 7},
                          {{{7, 3, 2, 1}, {6, 4, 1, 1, 2}}, 3, 10},
                          {{{4, 2, 2}, {4, 2, 2}}, 8, 3},
                          {{{13, 3, 4, 3, 0, 2}}, 2, 1},
                          {{{3, 2}, {4, 2, 2, 1, 0, 3}, {3, 3, 1, 1}}, 1, 4},
                          // Taps, or whole windows, that meet nothing but padding.
                          {{{1, 3, 1, 1}, {2, 5, 2, 2}}, 4, 2},
                          {{{2, 1, 1, 2}}, 3, 2},
                          {{{1, 2, 1, 1, 1, 2}}, 2, 4},
                          {{{4, 3, 1, 1}}, 32, 6, 2},
                          {{{3, 2}, {4, 2, 2}}, 6, 9, 3},
                          {{{5, 3, 1, 1}}, 3, 6, 3},
                          {{{4, 3, 2, 1}, {5, 2, 1, 0, 2, 2}}, 10, 10, 10}})
    checkAllResults(bench, layer);
}

TEST_CASE("convolutions span many blocks of places, terms and columns", "[device][heavy]") {
  Bench bench = eachBench();
  for (const Layer &layer : std::vector<Layer>{{{{19, 3, 1, 1}, {11, 3, 1, 1}}, 31, 18},
                                               {{{9, 2, 2, 1}}, 201, 210},
                                               {{{20, 17}, {18, 17}}, 1, 3},
                                               {{{19, 3, 1, 1}, {11, 3, 1, 1}}, 214, 214, 214}})
    checkAllResults(bench, layer);
}

TEST_CASE("a convolution's bits do not depend on the threads") {
  const Layer layer = {{{20, 3, 1, 1}, {15, 3, 1, 1}}, 40, 40, GENERATE(1, 40)};
  const auto valuesOn = [&](int threads) {
    Bench bench({}, threads);
    ConvolutionT convolution = allocateConvolution(bench, layer);
    for (const ConvolutionResult result : EnumValuesConvolutionResult()) {
      convolution.result = result;
      bench.device->run(convolution, kSlot);
    }
    return bench.contents();
  };
  CHECK(valuesOn(1) == valuesOn(5));
}

void expect(Bench &bench, const PoolT &pool) {
  const WindowCounts counts(pool.axes);
  const bool isGradient = pool.input_gradient >= 0;
  if (isGradient)
    std::fill_n(&bench.at(pool.input_gradient, 0), kSlot.rows * counts.inputs * pool.channels, 0);
  for (Index pixel = 0; pixel < kSlot.rows * counts.outputs; ++pixel) {
    std::vector<Index> window = windowAt(pool.axes, pixel);
    std::erase(window, kOverhang);
    const Index withPadding = std::ssize(window);
    std::erase(window, kPadding);
    for (Index channel = 0; channel < pool.channels; ++channel) {
      const auto at = [&](std::uint64_t tensor, Index where) -> double & {
        return bench.at(tensor, (where * pool.channels) + channel);
      };
      std::span<Index> terms = window;
      if (pool.kind == PoolKind::Max)
        terms = {std::ranges::max_element(window, {}, [&](Index i) { return at(pool.input, i); }),
                 1};
      const auto count = static_cast<double>(
          pool.kind == PoolKind::AverageWithPadding ? withPadding : std::ssize(terms));
      if (!isGradient)
        at(pool.output, pixel) = 0;
      for (const Index term : terms) {
        if (isGradient)
          at(pool.input_gradient, term) += at(pool.output, pixel) / count;
        else
          at(pool.output, pixel) += at(pool.input, term) / count;
      }
    }
  }
}

TEST_CASE("poolings and their gradients take any window", "[device]") {
  Bench bench = eachBench();
  for (const auto &[slides, channels] : std::vector<std::pair<std::vector<Slide>, Index>>{
           {{{6, 3, 2, 1, 1, 1, 1}, {5, 3, 2, 1}}, 5},
           {{{7, 2, 3}}, 83},
           {{{3, 2}, {4, 2, 1, 1, 0, 2}, {2, 5, 1, 2}}, 2}}) {
    for (const PoolKind kind : EnumValuesPoolKind()) {
      for (const bool isGradient : {false, true}) {
        PoolT pool = {.kind = kind,
                      .type = bench.type,
                      .batch = perRow(1),
                      .axes = axesOf(slides),
                      .channels = channels};
        const WindowCounts counts(pool.axes);
        pool.input = bench.allocate(kMaxRows * counts.inputs * channels);
        pool.output = bench.allocate(kMaxRows * counts.outputs * channels);
        if (isGradient)
          pool.input_gradient =
              static_cast<Index>(bench.allocate(kMaxRows * counts.inputs * channels));
        bench.device->run(pool, kSlot);
        expect(bench, pool);
        CAPTURE(channels, kind, isGradient);
        bench.requireExpected(1e-6);
      }
    }
  }
}

TEST_CASE("a maximum keeps NaN, and its gradient goes to the first of equals", "[device]") {
  Bench bench({.instructions = eachInstructionSet()}, 1);
  // The first window is all padding.
  const std::vector<float> input = {1, 2, 2, 5, NAN, NAN, -INFINITY, -INFINITY, -INFINITY};
  PoolT pool = {.batch = fixed(1), .axes = axesOf({{9, 3, 3, 3, 0}}), .channels = 1};
  pool.input = bench.place(input);
  pool.output = bench.place(std::vector<float>(4));
  bench.device->run(pool, {});
  std::vector<float> output = bench.fetch<float>(pool.output, 4);
  CHECK(std::isnan(std::exchange(output[2], 0)));
  CHECK(output == std::vector<float>{-INFINITY, 2, 0, -INFINITY});

  pool.output = bench.place(std::vector<float>{1, 2, 3, 4});
  pool.input_gradient = static_cast<Index>(bench.place(input));
  bench.device->run(pool, {});
  CHECK(bench.fetch<float>(pool.input_gradient, 9) ==
        std::vector<float>{0, 2, 0, 0, 3, 0, 4, 0, 0});
}

TEST_CASE("malformed windows are refused") {
  Bench bench({}, 1);
  ProgramT &program = *bench.program;
  program.batch_size = program.micro_batch_size = program.slots = 1;
  StageT &stage = *program.stages.front();
  stage.step = std::make_unique<EntryPointT>();
  Commands &commands = stage.step->commands;
  addCommand(commands, 0, allocateConvolution(bench, {{{5, 3}}, 4, 6, 2}));
  addCommand(commands, 0, PoolT{.batch = perRow(1), .axes = axesOf({{4, 2}}), .channels = 2});
  ConvolutionT &convolution = *commands.front()->operation.AsConvolution();
  PoolT &pool = *commands.back()->operation.AsPool();
  program.target = Target::Cuda;
  CHECK_NOTHROW(runtime::validate(program));
  const auto requireRefused = [&](auto &field, const auto &wrong, const char *reason) {
    const auto right = std::exchange(field, wrong);
    CHECK_REFUSED(runtime::validate(program), reason);
    field = right;
  };
  for (std::uint64_t *offset : {&convolution.input, &convolution.weight, &convolution.output,
                                &convolution.scratch, &pool.input, &pool.output})
    requireRefused(*offset, stage.arena_bytes - 8, "reaches outside the arena");
  for (Index *offset : {&convolution.bias, &pool.input_gradient})
    requireRefused(*offset, stage.arena_bytes - 8, "reaches outside the arena");
  requireRefused(convolution.groups, 4, "has channels that do not form groups");
  requireRefused(convolution.scratch_bytes, 200, "has too little scratch memory");
  requireRefused(pool.axes, Axes(2), "has no window");
  requireRefused(pool.axes.back(), WindowAxis(4, 3, 2, 0, 1, 0, 0), "stands still");
  requireRefused(pool.axes.back(), WindowAxis(4, 3, 2, INT64_MAX / 2, 1, 0, 0), "too large");
}

} // namespace
} // namespace dtc::test
