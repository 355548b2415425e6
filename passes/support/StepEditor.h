#pragma once

#include "passes/support/Functions.h"

namespace dtc {

/// `@step` between autodiff and the optimizer, while it still returns the gradients.
struct StepEditor {
  struct Gradient {
    train::StateOp parameter;
    unsigned resultIndex = 0;
  };

  mlir::func::FuncOp function;
  llvm::SmallVector<Gradient> gradients;

  /// Reports an error if the step returns no gradient.
  static mlir::FailureOr<StepEditor> open(mlir::SymbolTable &symbols);

  mlir::Value valueOf(const Gradient &gradient) const {
    return returnOf(function)->getOperand(gradient.resultIndex);
  }
  void replace(const Gradient &gradient, mlir::Value value) const {
    returnOf(function)->setOperand(gradient.resultIndex, value);
  }
  /// Stops returning the gradients.
  void consumeGradients();
};

/// Whether the parameter's name contains any of the substrings.
bool isExcluded(train::StateOp parameter, llvm::ArrayRef<std::string> substrings);
/// Warns of each substring that excludes nothing, which is most likely a slip.
void warnOfIdleExclusions(mlir::ModuleOp module, llvm::ArrayRef<std::string> substrings);

/// The sum over micro-batches that a gradient was scaled, clipped or regularized from, or null.
train::TotalOp totalBehind(mlir::Value gradient);

/// Whether each replica has a gradient of its own.
bool isLocal(mlir::Value gradient);

/// Declares the optimizer state `PARAMETER:purpose`, which has the parameter's type and starts at
/// 0.
train::StateOp declareLike(mlir::SymbolTable &symbols, train::StateOp parameter,
                           llvm::StringRef purpose);
/// The same, for another version of the parameter: it starts as a copy, and exports as a model.
train::StateOp declareShadow(mlir::SymbolTable &symbols, train::StateOp parameter,
                             llvm::StringRef purpose);

} // namespace dtc
