// Whether a step's result depends on how its batch is cut into micro-batches.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <optional>
#include <string>

namespace dtc::compiler {

struct RowCoupling {
  mlir::Location location;
  /// A clause, such as "a loop's condition depends on all rows".
  std::string cause;
};

/// Nothing only if every cut provably gives the same loss: each row is computed on its own, and the
/// loss is a mean over just what the model's weight counts.
std::optional<RowCoupling> findRowCoupling(mlir::func::FuncOp model);

} // namespace dtc::compiler
