// Finds the parts of an entry point that rewrites replace.
#pragma once

#include "passes/support/Functions.h"

namespace dtc {

/// Step numbers up to here are exact as the doubles that formulas take.
inline constexpr int64_t kMaxStepSetting = int64_t{1} << 52;

/// One assignment of a commit. Adding to the commit invalidates it.
struct Write {
  train::StateOp state;
  mlir::OpOperand *value = nullptr;
};

llvm::SmallVector<Write> writesOf(mlir::func::FuncOp function, mlir::SymbolTable &symbols);

/// Reports an error if the function has no such metric.
mlir::FailureOr<mlir::Value> findMetric(mlir::func::FuncOp function, llvm::StringRef name);

/// The run whose first total is the loss. Reports an error unless all its results are only
/// totalled, as they are until dtc-autodiff.
mlir::FailureOr<train::RunOp> findForwardRun(mlir::func::FuncOp step);

/// Declares a scalar that describes the updates so far, and that a skipped step leaves alone.
train::StateOp declareUpdateScalar(mlir::SymbolTable &symbols, llvm::StringRef name,
                                   mlir::TypedAttr initial);

template <typename Op>
struct Update {
  train::StateOp parameter;
  Op op;
};

/// The op that updates each trained parameter. Reports `requirement` unless all are of this kind.
/// Only the commit uses their results, so replacements can be built at the end of the step.
template <typename Op>
mlir::FailureOr<llvm::SmallVector<Update<Op>>>
findUpdates(mlir::func::FuncOp step, mlir::SymbolTable &symbols, llvm::StringRef requirement) {
  llvm::SmallVector<Update<Op>> updates;
  for (auto [state, value] : writesOf(step, symbols)) {
    if (state.getRole() != train::Role::Parameter)
      continue;
    auto op = value->get().template getDefiningOp<Op>();
    if (!op || !llvm::all_of(op->getUsers(), llvm::IsaPred<train::CommitOp>))
      return mlir::emitError(symbols.getOp()->getLoc(), requirement);
    updates.push_back({state, op});
  }
  if (updates.empty())
    return mlir::emitError(step.getLoc(), "@step updates no parameter: this pass belongs after "
                                          "dtc-apply-optimizer");
  return updates;
}

} // namespace dtc
