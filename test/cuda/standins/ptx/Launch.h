// Runs a kernel. Blocks run one at a time and warps take turns, in an order that the seed picks.
// A warp's lanes run each instruction together, which is what makes the interpreter quick. Races
// are found from the accesses themselves, so that hides none.
#pragma once

#include "test/cuda/standins/core/Memory.h"
#include "test/cuda/standins/ptx/Program.h"

namespace dtc::standin::ptx {

struct Launch {
  std::shared_ptr<const Kernel> kernel;
  Shape grid{};
  Shape block{};
  std::uint64_t dynamicBytes = 0;
  std::uint64_t seed = 0;
  /// Otherwise a read of global memory that races with a write may give poison, which a thread
  /// with no work can throw away.
  bool refusesRacyReads = false;
  std::vector<std::byte> arguments;
};

void run(const Launch &launch, Memory &memory, Footprint &footprint);

} // namespace dtc::standin::ptx
