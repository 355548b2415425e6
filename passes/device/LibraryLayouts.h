// The layouts that library calls can work with. Generated kernels take any.
#pragma once

#include "passes/analysis/Layout.h"

namespace dtc {

/// Whether the call can write a result there. A contiguous layout is always fine.
bool acceptsOutput(mlir::OpResult result, const Layout &layout, int64_t maxRows);

/// For each operand, the layout that it must be copied to first, if any. A matmul's addend is left
/// to `acceptsBias`.
llvm::SmallVector<std::optional<Layout>> requiredInputs(mlir::Operation *call,
                                                        llvm::ArrayRef<Layout> inputs,
                                                        llvm::ArrayRef<Layout> outputs,
                                                        int64_t maxRows);

/// Whether a matmul can read its addend, the last input, as one row to repeat. If not, the addend
/// must be copied into the result.
bool acceptsBias(mlir::Operation *call, llvm::ArrayRef<Layout> inputs, const Layout &output,
                 int64_t maxRows);

} // namespace dtc
