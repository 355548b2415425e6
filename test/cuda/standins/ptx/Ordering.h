// Which of a kernel's accesses come before which.
#pragma once

#include "test/cuda/standins/core/Report.h"
#include "test/cuda/standins/ptx/Program.h"

namespace dtc::standin::ptx {

/// Names a thread between two barriers: a segment of a warp's life, and a lane. 0 is nobody.
using Stamp = std::uint32_t;

/// Where an earlier access came from, if no barrier lies between it and a later one.
enum class Distance : std::uint8_t { Ordered, SameWarp, SameBlock, OtherBlock };

class Ordering {
public:
  explicit Ordering(std::size_t warps) : current(warps), synced(warps) {}

  void startBlock() {
    blockStart = owners.size();
    passBarrier();
  }

  void passBarrier() {
    barrierStart = owners.size();
    for (unsigned warp = 0; warp < current.size(); ++warp)
      startSegment(warp);
  }

  /// `members` holds each lane's mask.
  void passWarpBarrier(unsigned warp, Lanes lanes,
                       const std::array<std::uint64_t, kWarpSize> &members) {
    startSegment(warp);
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      for (unsigned other = 0; lanes >> lane & 1 && other < kWarpSize; ++other)
        if (members[lane] >> other & 1)
          synced[warp][lane][other] = current[warp];
  }

  Stamp stamp(unsigned warp, unsigned lane) const { return current[warp] * kWarpSize + lane; }

  unsigned threadOf(Stamp stamp) const {
    return owners[stamp / kWarpSize] * kWarpSize + stamp % kWarpSize;
  }

  Distance distance(Stamp earlier, unsigned warp, unsigned lane) const {
    const std::uint32_t segment = earlier / kWarpSize;
    if (segment < barrierStart)
      return segment == 0 || segment >= blockStart ? Distance::Ordered : Distance::OtherBlock;
    if (owners[segment] != warp)
      return Distance::SameBlock;
    const unsigned other = earlier % kWarpSize;
    return other == lane || segment < synced[warp][lane][other] ? Distance::Ordered
                                                                : Distance::SameWarp;
  }

private:
  void startSegment(unsigned warp) {
    require(owners.size() < 1U << 25, "not-simulated", {"a launch with so many barriers"});
    current[warp] = owners.size();
    owners.push_back(warp);
  }

  /// The warp of each segment.
  std::vector<std::uint8_t> owners{0};
  std::vector<std::uint32_t> current;
  /// By warp, lane and other lane: the first segment since they last met.
  std::vector<std::array<std::array<std::uint32_t, kWarpSize>, kWarpSize>> synced;
  std::uint32_t blockStart = 0;
  std::uint32_t barrierStart = 0;
};

} // namespace dtc::standin::ptx
