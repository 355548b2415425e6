// How the runtime calls generated host code.
#pragma once

#include <cstdint>

namespace dtc::format {

/// The part of the batch that one micro-batch slot holds in this step.
struct Slot {
  std::int64_t rows = 0;
  /// Its place in the whole batch, so that random numbers do not depend on the layout.
  std::int64_t firstRow = 0;
};

/// Works on units [begin, end), which are one task. A finishing function gets all the units.
/// `slot` is never null.
using HostKernel = void (*)(void *const *arguments, const Slot *slot, std::int64_t begin,
                            std::int64_t end);

} // namespace dtc::format
