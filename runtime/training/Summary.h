#pragma once

#include "runtime/format/Program_generated.h"

#include <cstdint>
#include <string>

namespace dtc::runtime {

class Communicator;

/// As --device names it.
std::string_view deviceOf(const format::ProgramT &program);

/// The text of summary.json on rank 0, and nothing on the others. Every rank must call it.
std::string gatherSummary(Communicator &communicator, const format::ProgramT &program, int threads,
                          std::int64_t step, double trainSeconds);

} // namespace dtc::runtime
