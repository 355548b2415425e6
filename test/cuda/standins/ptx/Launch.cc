#include "test/cuda/standins/ptx/Launch.h"

#include "test/cuda/standins/core/Poison.h"
#include "test/cuda/standins/core/Shuffler.h"
#include "test/cuda/standins/ptx/Spaces.h"

namespace dtc::standin::ptx {
namespace {

std::uint64_t coordinate(std::uint64_t index, const Shape &shape, unsigned axis) {
  for (unsigned earlier = 0; earlier < axis; ++earlier)
    index /= shape[earlier];
  return index % shape[axis];
}

class Runner {
public:
  Runner(const Launch &launch, Memory &memory)
      : launch(launch), kernel(*launch.kernel), shuffler(launch.seed), spaces(launch, memory),
        warps((volume(launch.block) + kWarpSize - 1) / kWarpSize) {
    // Kept between launches, which take turns under the context's lock.
    static auto &registers = *new std::vector<Register>;
    registers.resize(std::max(registers.size(), warps.size() * kernel.slots + 1));
    for (unsigned index = 0; index < warps.size(); ++index) {
      Warp &warp = warps[index];
      warp.registers = &registers[std::size_t{index} * kernel.slots];
      warp.spaces = &spaces;
      warp.index = index;
      const std::uint64_t threads = volume(launch.block) - std::uint64_t{index} * kWarpSize;
      warp.present = zeroExtend(kAllLanes, std::min<std::uint64_t>(threads, kWarpSize));
      for (const Kernel::Constant &constant : kernel.constants)
        warp[constant.slot].fill(constant.value);
      for (const Kernel::SpecialRegister &special : kernel.specials)
        for (unsigned lane = 0; lane < kWarpSize; ++lane)
          warp[special.slot][lane] = valueOf(special, warp, lane);
    }
  }

  void run(Footprint &footprint) {
    for (const std::uint64_t block : shuffler.permutation(volume(launch.grid))) {
      startBlock(block);
      do
        for (const std::uint64_t index : shuffler.permutation(warps.size()))
          runWarp(kernel, warps[index]);
      while (passBarrier());
    }
    spaces.report(footprint);
  }

private:
  Word valueOf(const Kernel::SpecialRegister &special, const Warp &warp, unsigned lane) const {
    switch (special.kind) {
    case Special::Thread:
      return coordinate(warp.index * kWarpSize + lane, launch.block, special.part);
    case Special::Threads:
      return launch.block[special.part];
    case Special::Block:
      return coordinate(warp.block, launch.grid, special.part);
    case Special::Blocks:
      return launch.grid[special.part];
    case Special::Lane:
      return lane;
    case Special::LaneMask:
      break;
    }
    const Lanes own = Lanes{1} << lane;
    const Lanes lower = own - 1;
    return (special.part & 1 ? lower : 0) | (special.part & 2 ? own : 0) |
           (special.part & 4 ? ~(lower | own) : 0);
  }

  void startBlock(std::uint64_t block) {
    spaces.startBlock();
    for (Warp &warp : warps) {
      warp.block = block;
      warp.live = warp.present;
      warp.paths = {{0, warp.present}};
      for (std::vector<AsyncCopy> &copies : warp.copies)
        copies.clear();
      for (const Slot slot : kernel.poisoned)
        warp[slot].fill(kPoison);
      for (const Kernel::SpecialRegister &special : kernel.specials)
        if (special.kind == Special::Block)
          warp[special.slot].fill(valueOf(special, warp, 0));
    }
  }

  /// Returns false if every thread has ended.
  bool passBarrier() {
    const Instruction *barrier = nullptr;
    Tally tally;
    for (Warp &warp : warps) {
      for (const Warp::Path &path : warp.paths) {
        warp.current = &kernel.code[path.position];
        if (barrier && barrier != warp.current)
          warp.fail("barrier", std::countr_zero(path.lanes),
                    {"other threads wait at the barrier on line ", barrier->line});
        barrier = warp.current;
        tally.threads += std::popcount(path.lanes);
        if (barrier->inCount > 0)
          tally.votes +=
              std::popcount(path.lanes & truthOf(warp[barrier->in[0]], barrier->negates));
      }
    }
    if (!barrier)
      return false;

    spaces.ordering.passBarrier();
    for (Warp &warp : warps) {
      warp.tally = tally;
      for (Warp::Path &path : warp.paths) {
        barrier->run(*barrier, warp, path.lanes);
        path = {path.position + 1, path.lanes};
      }
    }
    return true;
  }

  const Launch &launch;
  const Kernel &kernel;
  Shuffler shuffler;
  Spaces spaces;
  std::vector<Warp> warps;
};

} // namespace

void run(const Launch &launch, Memory &memory, Footprint &footprint) {
  Runner(launch, memory).run(footprint);
}

} // namespace dtc::standin::ptx
