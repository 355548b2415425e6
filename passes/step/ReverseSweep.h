#pragma once

#include "dialects/train/Train.h"

namespace dtc {

/// Reverse-mode differentiation of a list of ops, with the gradient's ops built at one place.
///
/// A loop records only the values that it carries into each trip. Its gradient is a second loop
/// that goes through those records backwards, and runs the body again before differentiating it. A
/// branch records nothing and is run again likewise, so nesting needs no more machinery.
class ReverseSweep {
public:
  /// Gradients are wanted for `sources`.
  ReverseSweep(train::TermBuilder &term, llvm::ArrayRef<mlir::Value> sources)
      : term(term), active(sources.begin(), sources.end()) {}

  /// `gradients` are those of `outputs`, and may be null. Loops among the ops are replaced.
  mlir::LogicalResult run(llvm::ArrayRef<mlir::Operation *> ops, mlir::ValueRange outputs,
                          llvm::ArrayRef<mlir::Value> gradients);

  /// Null if the outputs do not depend on the value.
  mlir::Value gradientOf(mlir::Value value) const { return sums.lookup(value); }

private:
  using Values = llvm::SmallVector<mlir::Value>;

  void markActive(mlir::Operation *op);
  void markActive(mlir::ValueRange values, mlir::ValueRange sources);
  Values activeAmong(llvm::ArrayRef<mlir::Value> values) const;
  void add(mlir::Value value, mlir::Value gradient);
  mlir::Value orZeros(mlir::Value gradient, mlir::Value value);

  mlir::LogicalResult visit(mlir::Operation *op);
  mlir::LogicalResult visit(train::IfOp branch);
  mlir::LogicalResult visit(train::WhileOp loop);
  /// Runs a copy of the block, and gives the gradients of `sources` from those of `outputs`.
  mlir::FailureOr<Values> replay(mlir::Block &block, mlir::ValueRange arguments,
                                 mlir::ValueRange outputs, llvm::ArrayRef<mlir::Value> gradients,
                                 llvm::ArrayRef<mlir::Value> sources);

  train::TermBuilder &term;
  /// The floats that depend on a source.
  llvm::DenseSet<mlir::Value> active;
  llvm::DenseMap<mlir::Value, mlir::Value> sums;
};

} // namespace dtc
