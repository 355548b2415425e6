// Catches a host that touches pinned memory before it knows that a copy has ended.
#pragma once

#include "test/cuda/standins/core/Clock.h"
#include "test/cuda/standins/core/Ranges.h"

#include <cstddef>
#include <vector>

namespace dtc::standin {

/// While the host runs, each watched range is hashed, and each copy's target holds poison. The
/// true bytes are back in place only while the device runs.
class PinnedWatch {
public:
  void watch(Range range, bool isTarget, Moment copy);
  /// Ends the watch for the copies that the host has waited for.
  void release(const Clock &host);

  /// Checks that the host changed nothing, and puts the true bytes back.
  void reveal();
  void conceal();

private:
  struct Entry {
    Range range;
    bool isTarget = false;
    Moment copy;
    std::size_t hash = 0;
    std::vector<std::byte> hidden;
  };

  std::vector<Entry> entries;
  bool isRevealed = false;
};

} // namespace dtc::standin
