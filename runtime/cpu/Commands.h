// How each kind of command is cut into tasks for the CPU's threads.
#pragma once

#include "runtime/cpu/Features.h"
#include "runtime/cpu/OneDnn.h"
#include "runtime/cpu/Pages.h"
#include "runtime/cpu/Team.h"
#include "runtime/format/KernelAbi.h"
#include "runtime/format/Program_generated.h"

#include <cstdint>
#include <vector>

namespace dtc::runtime {

/// What commands run on.
struct Host {
  Pages arena;
  Pages code;
  InstructionSet instructions;
  Team team;
  OneDnn oneDnn;
};

void runMatmul(Host &host, const format::MatmulT &matmul, const format::Slot &slot);
void runAttention(Host &host, const format::AttentionT &attention, const format::Slot &slot);
void runAttentionGradient(Host &host, const format::AttentionGradientT &gradient,
                          const format::Slot &slot);
void runScatterAdd(Host &host, const format::ScatterAddT &scatter, const format::Slot &slot);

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

} // namespace dtc::runtime
