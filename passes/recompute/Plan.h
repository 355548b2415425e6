// What to keep for backward: the ways to choose it, and the rewrite that follows the choice.
#pragma once

#include "passes/recompute/Fragments.h"

#include <string>

namespace dtc::recompute {

/// Its values are forward's.
struct Plan {
  /// Backward takes those of them that it needs, and recomputes any other value.
  llvm::DenseSet<mlir::Value> kept;
  /// The kept activations that are worth offloading, in forward's order.
  llvm::SmallVector<mlir::Value> checkpoints;
};

/// Cuts forward after each of these values. Reports an error if a name is unknown.
mlir::FailureOr<Plan> planByNames(Fragments fragments, llvm::ArrayRef<std::string> names);

/// Cuts forward after each layer. There is no such plan for a model without scopes and names.
std::optional<Plan> planByLayers(Fragments fragments);

/// Reports a warning if it is to offload and no checkpoint can be.
void applyPlan(Fragments fragments, const Plan &plan, bool offload);

} // namespace dtc::recompute
