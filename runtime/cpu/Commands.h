// How each kind of command is cut into tasks for the CPU's threads.
#pragma once

#include "runtime/cpu/CpuDevice.h"
#include "runtime/cpu/OneDnn.h"
#include "runtime/cpu/Pages.h"
#include "runtime/cpu/Team.h"
#include "runtime/format/KernelAbi.h"
#include "runtime/format/Program_generated.h"

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace dtc::runtime {

/// What commands run on.
struct Host {
  Pages arena;
  Pages code;
  CpuChoices choices;
  Team team;
  OneDnn oneDnn;
  /// One for each thread.
  std::vector<Offer> offers = std::vector<Offer>(team.size());
};

/// A product's parts start on multiples of these, which fill whole register tiles and cache lines.
inline constexpr std::int64_t kRowMultiple = 24;
inline constexpr std::int64_t kColumnMultiple = 32;

void runMatmul(Host &host, const format::MatmulT &matmul, const format::Slot &slot);
void runAttention(Host &host, const format::AttentionT &attention, const format::Slot &slot);
void runAttentionGradient(Host &host, const format::AttentionGradientT &gradient,
                          const format::Slot &slot);
void runConvolution(Host &host, const format::ConvolutionT &convolution, const format::Slot &slot);
void runPool(Host &host, const format::PoolT &pool, const format::Slot &slot);
void runScatterAdd(Host &host, const format::ScatterAddT &scatter, const format::Slot &slot);
void runTapeCopy(Host &host, const format::TapeCopyT &copy, const format::Slot &slot);

/// Keeps its tables from one sweep to the next, so that it soon stops allocating.
class SweepRunner {
public:
  void run(Host &host, const format::SweepT &sweep, const format::Slot &slot);

private:
  struct Launch {
    /// Tasks are numbered through the whole sweep.
    std::int64_t firstTask;
    std::size_t firstArgument;
    std::int64_t units;
    const format::LaunchT *source;
  };

  std::vector<Launch> launches;
  std::vector<void *> arguments;
};

/// Allocates on its first run only.
class TopKRunner {
public:
  void run(Host &host, const format::TopKT &topK);

private:
  static constexpr int kDigitBits = 11;

  /// One thread's run of the values.
  struct Part {
    std::span<const float> values;
    /// By digit.
    std::array<std::int64_t, 1 << kDigitBits> counts;
    /// How many of its values that equal the threshold are taken.
    std::int64_t ties;
  };

  std::vector<Part> parts;
};

} // namespace dtc::runtime
