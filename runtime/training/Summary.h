#pragma once

#include "runtime/format/Program_generated.h"

#include <cstdint>
#include <string>

namespace dtc::runtime {

class Communicator;

/// As --device names it.
std::string_view deviceOf(const format::ProgramT &program);

struct Totals {
  /// The last one taken.
  std::int64_t step = 0;
  double trainSeconds = 0;
  /// For the last checkpoint, until it is on disk.
  double saveSeconds = 0;
};

/// The text of summary.json on rank 0, and nothing on the others. Every rank must call it.
std::string gatherSummary(Communicator &communicator, const format::ProgramT &program, int threads,
                          const Totals &totals);

} // namespace dtc::runtime
