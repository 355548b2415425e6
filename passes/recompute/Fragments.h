// Forward and backward, as recomputation sees them.
#pragma once

#include "passes/support/OpFacts.h"
#include "passes/support/Regions.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace dtc::recompute {

/// The two fragments of `@step`. Forward's last results are backward's arguments.
struct Fragments {
  mlir::func::FuncOp forward;
  mlir::func::FuncOp backward;
  train::RunOp forwardRun;
  train::RunOp backwardRun;

  /// Reports an error unless `@step` is as `dtc-autodiff` leaves it.
  static mlir::FailureOr<Fragments> find(mlir::ModuleOp module);

  /// The values of forward that backward takes, one for each of its arguments.
  mlir::SmallVector<mlir::Value> saved();
  /// Backward must have its new arguments already.
  void setSaved(mlir::ValueRange values);
};

/// The value whose memory this one is a view of, or itself.
mlir::Value sourceOf(mlir::Value value);

/// Whether a value is never recomputed, whatever the plan: an argument, a scalar, random keys, or
/// what another part of a pipeline has handed off.
bool isAlwaysKept(mlir::Value value);

} // namespace dtc::recompute
