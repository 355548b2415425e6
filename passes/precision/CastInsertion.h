#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace dtc {

/// Gives the chosen values the element type `low`, and casts operands to what their users need.
void insertCasts(mlir::func::FuncOp model, const llvm::DenseSet<mlir::Value> &chosen,
                 mlir::Type low);

} // namespace dtc
