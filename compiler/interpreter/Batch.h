// Made-up data, the same for the same seed.
#pragma once

#include "compiler/interpreter/Tensor.h"
#include "dialects/train/Train.h"

#include "llvm/ADT/StringMap.h"

namespace dtc::interpreter {

/// The inputs of one whole step, over all replicas.
struct Batch {
  int64_t rows = 0;
  llvm::StringMap<Tensor> inputs;
};

/// Floats lie in [-1, 1). Integers honour their input's bounds, and where it has none are 0, 1 or
/// 2. An element depends on its input's name and its place, and not on `rows`.
Batch synthesizeBatch(mlir::ModuleOp module, int64_t rows, uint64_t seed);

/// Stands in for a weights file, and so gives the whole tensor.
Tensor synthesizeState(train::StateOp state);

} // namespace dtc::interpreter
