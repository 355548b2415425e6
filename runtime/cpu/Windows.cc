// Turns convolutions and poolings into walks, and cuts those into tasks.
#include "runtime/cpu/kernels/Windows.h"

#include "runtime/cpu/Commands.h"
#include "runtime/format/Costs.h"
#include "runtime/format/Sizes.h"
#include "runtime/format/Windows.h"

#include <algorithm>
#include <numeric>

namespace dtc::runtime {
namespace {

using format::ConvolutionResult;
using Axes = std::span<const format::WindowAxis>;

constexpr std::int64_t kPoolColumns = 64;

/// Leaves out the taps at either end that only ever meet padding, as most do on a tiny image.
Walk withoutIdleTaps(Walk walk) {
  for (Walk::Axis &axis : walk.axes) {
    const std::int64_t reach = (axis.places - 1) * axis.step;
    const std::int64_t distance = std::abs(axis.tapStep);
    // How far the first tap must move to meet the source, and how far it can move within it.
    const std::int64_t toEnter =
        axis.tapStep > 0 ? -axis.origin - reach : axis.origin - (axis.sources - 1);
    const std::int64_t toLeave = toEnter + reach + axis.sources;
    const auto tapsWithin = [&](std::int64_t length) {
      return std::clamp<std::int64_t>(divideUp(length, distance), 0, axis.taps);
    };
    const std::int64_t skipped = tapsWithin(toEnter);
    axis.taps = tapsWithin(toLeave) - skipped;
    axis.origin += skipped * axis.tapStep;
    walk.firstWeightTap += skipped * axis.weightStride;
  }
  return walk;
}

/// From the input to the output.
Walk forwardWalk(Axes axes, std::int64_t rows) {
  Walk walk = {.rows = rows};
  std::int64_t weightStride = 1;
  for (int i = 2; i >= 0; --i) {
    walk.axes[i] = {.places = axes[i].outputs(),
                    .taps = axes[i].taps(),
                    .sources = axes[i].inputs(),
                    .origin = -axes[i].padding(),
                    .step = axes[i].stride(),
                    .tapStep = axes[i].dilation(),
                    .targetStride = walk.targetsPerRow,
                    .weightStride = weightStride};
    walk.targetsPerRow *= axes[i].outputs();
    weightStride *= axes[i].taps();
  }
  return walk;
}

/// Input positions that are whole strides apart meet the same taps, and form a phase.
std::int64_t countPhases(const format::WindowAxis &axis) {
  return std::min(axis.stride(), axis.inputs());
}

/// From the output to one phase of the input.
Walk backwardWalk(Axes axes, std::int64_t rows, std::int64_t phase) {
  Walk walk = {.rows = rows};
  std::int64_t weightStride = 1;
  for (int i = 2; i >= 0; --i) {
    const format::WindowAxis &axis = axes[i];
    const std::int64_t first = phase % countPhases(axis);
    const auto distanceAt = [&](std::int64_t tap) {
      return first + axis.padding() - (tap * axis.dilation());
    };
    std::int64_t firstTap = 0;
    while (firstTap < axis.taps() && distanceAt(firstTap) % axis.stride() != 0)
      ++firstTap;
    const std::int64_t common = std::gcd(axis.stride(), axis.dilation());
    const std::int64_t tapsApart = axis.stride() / common;
    walk.axes[i] = {.places = divideUp(axis.inputs() - first, axis.stride()),
                    .taps = divideUp(axis.taps() - firstTap, tapsApart),
                    .sources = axis.outputs(),
                    .origin = distanceAt(firstTap) / axis.stride(),
                    .tapStep = -axis.dilation() / common,
                    .targetStride = axis.stride() * walk.targetsPerRow,
                    .weightStride = tapsApart * weightStride};
    walk.firstTarget += first * walk.targetsPerRow;
    walk.firstWeightTap += firstTap * weightStride;
    walk.targetsPerRow *= axis.inputs();
    weightStride *= axis.taps();
    phase /= countPhases(axis);
  }
  return walk;
}

/// Cuts a length into equal parts, the last one shorter.
struct Cut {
  Cut(std::int64_t length, std::int64_t limit, std::int64_t multiple)
      : length(length), size(evenPiece(length, limit, multiple)) {}

  std::int64_t parts() const { return divideUp(length, size); }
  Span operator[](std::int64_t part) const {
    return {part * size, std::min(size, length - (part * size))};
  }

  std::int64_t length;
  std::int64_t size;
};

class Convolver {
public:
  Convolver(Host &host, const format::ConvolutionT &command, const format::Slot &slot)
      : host(host), command(command), kernels(kernelsFor(host.choices.instructions)),
        rows(format::resolve(command.batch, slot)), taps(format::WindowCounts(command.axes).taps),
        in(command.in_channels / command.groups), out(command.out_channels / command.groups),
        isDepthwise(in == 1 && out == 1),
        worthThreads(costOf(command, slot).flops >= 2 * kMultiplyAddsWorthThreads) {}

  void computeOutput() {
    Correlation job = forward();
    if (command.bias >= 0)
      job.bias = matrix(command.bias, 0);
    computeTarget(job);
  }

  void computeInputGradient() {
    Correlation job = forward();
    std::swap(job.source, job.target);
    if (!isDepthwise) {
      std::swap(job.depth, job.columns);
      job.weight = job.weight.transposed();
    }
    std::int64_t phases = 1;
    for (const format::WindowAxis &axis : command.axes)
      phases *= countPhases(axis);
    for (std::int64_t phase = 0; phase < phases; ++phase) {
      job.walk = withoutIdleTaps(backwardWalk(command.axes, rows, phase));
      computeTarget(job);
    }
  }

  /// A task sums over all places, so no sum's order depends on the threads.
  void computeWeightGradient() {
    const Correlation job = forward();
    if (job.walk.taps() < taps || rows == 0)
      std::fill_n(host.arena.at<std::byte>(command.weight),
                  command.out_channels * taps * in * format::byteWidth(command.type), std::byte{0});
    if (job.walk.taps() == 0 || rows == 0)
      return;
    if (isDepthwise)
      run(job, {1, 1, 1}, kernels.correlateChannelsBackward);
    else
      run(job, {job.terms(), kCorrelationTerms, kRowMultiple}, kernels.correlateBackward);
  }

private:
  Strided matrix(std::uint64_t offset, std::int64_t rowStride) const {
    return {host.arena.at<std::byte>(offset), rowStride, 1, format::toPrecision(command.type)};
  }

  /// The first group, or all of a depthwise convolution.
  Correlation forward() const {
    return {.walk = withoutIdleTaps(forwardWalk(command.axes, rows)),
            .depth = in,
            .columns = isDepthwise ? command.groups : out,
            .source = matrix(command.input, command.in_channels),
            .target = matrix(command.output, command.out_channels),
            .weight = matrix(command.weight, taps * in).transposed(),
            .tapStride = in};
  }

  void computeTarget(const Correlation &job) {
    if (rows > 0)
      run(job, {job.walk.places(), kCorrelationPlaces, kRowMultiple},
          isDepthwise ? kernels.correlateChannels : kernels.correlate);
  }

  /// Some columns of one group.
  Correlation partOf(Correlation job, std::int64_t group, Span columns) const {
    job.source = job.source.shifted(isDepthwise ? columns.first : group * job.depth);
    job.target = job.target.shifted((group * job.columns) + columns.first);
    job.bias = job.bias.shifted((group * job.columns) + columns.first);
    job.weight = job.weight.shifted(group * out * taps * in).from(0, columns.first);
    job.columns = columns.count;
    return job;
  }

  void run(const Correlation &job, Cut down, Kernels::Correlate kernel) {
    const std::int64_t groups = isDepthwise ? 1 : command.groups;
    Cut across(job.columns, kCorrelationColumns, kColumnMultiple);
    const auto tasks = [&] { return groups * down.parts() * across.parts(); };
    // Smaller tasks pack more often, so they shrink only until the threads have even shares.
    const auto isUneven = [&] { return 8 * tasks() < 7 * roundUp(tasks(), host.team.size()); };
    while (worthThreads && isUneven()) {
      if (down.size > std::max(across.size, kRowMultiple))
        down.size -= kRowMultiple;
      else if (across.size > kColumnMultiple)
        across.size -= kColumnMultiple;
      else if (down.size > kRowMultiple)
        down.size -= kRowMultiple;
      else
        break;
    }
    host.team.reserveScratch(isDepthwise ? kernels.correlateChannelsScratch(job)
                                         : kernels.correlateScratch(job));
    host.team.forEach(tasks(), worthThreads, [&](std::int64_t task, float *scratch) {
      const std::int64_t block = task % (groups * across.parts());
      kernel(partOf(job, block / across.parts(), across[block % across.parts()]),
             down[task / (groups * across.parts())], scratch);
    });
  }

  Host &host;
  const format::ConvolutionT &command;
  const Kernels &kernels;
  std::int64_t rows;
  std::int64_t taps;
  /// The channels of one group.
  std::int64_t in;
  std::int64_t out;
  bool isDepthwise;
  bool worthThreads;
};

} // namespace

void runConvolution(Host &host, const format::ConvolutionT &convolution, const format::Slot &slot) {
  if (isPointwise(convolution))
    return runMatmul(
        host, productOf(convolution, format::resolve(convolution.batch, slot), 0, convolution.type),
        slot);
  Convolver convolver(host, convolution, slot);
  if (convolution.result == ConvolutionResult::InputGradient)
    convolver.computeInputGradient();
  else if (convolution.result == ConvolutionResult::WeightGradient)
    convolver.computeWeightGradient();
  else
    convolver.computeOutput();
}

void runPool(Host &host, const format::PoolT &pool, const format::Slot &slot) {
  const std::int64_t rows = format::resolve(pool.batch, slot);
  if (rows == 0)
    return;
  Walk padded = forwardWalk(pool.axes, rows);
  const Walk walk = withoutIdleTaps(padded);
  for (std::size_t i = 0; i < padded.axes.size(); ++i)
    padded.axes[i].sources += pool.axes[i].end_padding();

  const bool isGradient = pool.input_gradient >= 0;
  const auto partOf = [&](Span columns) {
    const auto matrix = [&](std::uint64_t offset) {
      return Strided{host.arena.at<std::byte>(offset), pool.channels, 1,
                     format::toPrecision(pool.type)}
          .shifted(columns.first);
    };
    return Pooling{.walk = walk,
                   .isMax = pool.kind == format::PoolKind::Max,
                   .padded = pool.kind == format::PoolKind::AverageWithPadding ? &padded : nullptr,
                   .columns = columns.count,
                   .source = matrix(pool.input),
                   .target = matrix(pool.output),
                   .sourceGradient = isGradient ? matrix(pool.input_gradient) : Strided()};
  };
  // Windows overlap, so a task of the gradient takes a whole row.
  const Cut down(walk.places(), isGradient ? walk.placesPerRow() : kCorrelationPlaces, 1);
  const Cut across(pool.channels, kPoolColumns, kColumnMultiple);
  const Kernels &kernels = kernelsFor(host.choices.instructions);
  host.team.reserveScratch(kernels.poolScratch(partOf(across[0])));
  host.team.forEach(
      down.parts() * across.parts(), costOf(pool, slot).flops >= kElementsWorthThreads,
      [&](std::int64_t task, float *scratch) {
        const auto kernel = isGradient ? kernels.poolBackward : kernels.pool;
        kernel(partOf(across[task % across.parts()]), down[task / across.parts()], scratch);
      });
}

} // namespace dtc::runtime
