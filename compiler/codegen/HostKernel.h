// Fused kernels as vector loops for the host. Both functions have the type format::HostKernel.
// Their arguments are the plan's views and then, if it has partials, the scratch memory.
#pragma once

#include "passes/analysis/KernelPlan.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace dtc::compiler {

/// Computes one task.
mlir::OwningOpRef<mlir::func::FuncOp> emitHostTask(const KernelPlan &plan);

/// Combines the tasks' partials.
mlir::OwningOpRef<mlir::func::FuncOp> emitHostFinish(const KernelPlan &plan);

} // namespace dtc::compiler
