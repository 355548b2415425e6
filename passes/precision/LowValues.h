#pragma once

#include "passes/precision/OpLists.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace dtc {

struct PrecisionRules {
  OpLists lists;
  /// Whether grey ops, and those on no list, go low whatever their inputs are, as at O2.
  bool prefersLow = false;
  /// These stay in fp32, whatever list they are on.
  llvm::DenseSet<mlir::Operation *> kept;
};

/// Chooses the fp32 values of a model that become 16-bit. An op computes in the type of its first
/// result.
llvm::DenseSet<mlir::Value> chooseLowValues(mlir::func::FuncOp model, const PrecisionRules &rules);

} // namespace dtc
