#pragma once

#include "passes/recompute/Plan.h"

#include "mlir/Pass/PassManager.h"

namespace dtc::recompute {

/// The cheapest plan found whose arena fits in `budget` bytes. `rest` takes the module from here to
/// its memory plan, and runs only on copies. If no plan fits, the error gives a budget that will.
mlir::FailureOr<Plan> planByBudget(Fragments fragments, uint64_t budget, bool offload,
                                   mlir::PassManager &rest);

} // namespace dtc::recompute
