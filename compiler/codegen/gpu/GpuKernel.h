// Fused kernels for a GPU, as GpuAbi.h describes them. Their arguments are the plan's views and
// then, if it has partials, the scratch memory.
#pragma once

#include "compiler/codegen/gpu/GpuSchedule.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace dtc::compiler {

/// `alignments` are those of the views' first elements, in bytes.
mlir::OwningOpRef<mlir::func::FuncOp> emitGpuTasks(const KernelPlan &plan,
                                                   const GpuSchedule &schedule,
                                                   llvm::ArrayRef<int64_t> alignments);

/// Combines the tasks' partials.
mlir::OwningOpRef<mlir::func::FuncOp> emitGpuFinish(const KernelPlan &plan,
                                                    const GpuSchedule &schedule);

} // namespace dtc::compiler
