#pragma once

#include <cstdint>

namespace dtc::runtime::gpu {

/// A kernel that finds something wrong leaves this behind, and otherwise does nothing.
struct Fault {
  /// Of a tape that has no entry at `index`. It is -1 for as long as all is well.
  std::int64_t entries = -1;
  std::int64_t index = 0;

  /// Throws Error if a kernel has written it.
  void check() const;
};

} // namespace dtc::runtime::gpu
