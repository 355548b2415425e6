#pragma once

#include "passes/support/Functions.h"

namespace dtc {

/// A parameter that has an entry but no split is annotated to stay whole.
using ParameterSplits = llvm::DenseMap<train::StateOp, std::optional<train::Split>>;

/// The annotated splits, and those that follow from them in the model's forward pass.
ParameterSplits findParameterSplits(mlir::SymbolTable &symbols, int64_t ranks);

/// The state that this one is like, or else itself.
train::StateOp parameterOf(train::StateOp state, const mlir::SymbolTable &symbols);

} // namespace dtc
