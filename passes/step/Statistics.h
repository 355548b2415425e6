#pragma once

#include "passes/support/Functions.h"

namespace dtc {

/// Places in the batch are counted in fp32.
inline constexpr int64_t kMaxTrackedRows = int64_t{1} << 24;

/// Replaces the tracks in the fragment that `forward` runs with totals that the step commits.
void trackStatistics(mlir::SymbolTable &symbols, train::RunOp forward, int64_t batchSize);

} // namespace dtc
