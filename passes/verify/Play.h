#pragma once

#include "passes/verify/Trace.h"

namespace dtc::verify {

/// Pairs each stage's transfers and pipeline collectives with those of its peers, and plays them to
/// the end. Reports the first pair that disagrees, op that has no partner, or cycle of waits. All
/// peers must exist.
mlir::LogicalResult play(llvm::StringRef entryPoint, const Trace &trace);

} // namespace dtc::verify
