#pragma once

#include "passes/support/Functions.h"

namespace dtc {

/// Replaces the tracks in the fragment that `forward` runs with totals that the step commits.
void trackStatistics(mlir::SymbolTable &symbols, train::RunOp forward, int64_t batchSize);

} // namespace dtc
