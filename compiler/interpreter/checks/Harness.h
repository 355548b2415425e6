// What the check passes share.
#pragma once

#include "compiler/interpreter/Interpreter.h"
#include "dialects/dist/Dist.h"

#include "mlir/IR/OwningOpRef.h"
#include "mlir/Pass/Pass.h"

namespace dtc::interpreter {

/// Runs passes, given as text, on a module that need not be the one that the caller's pass has.
mlir::LogicalResult runPipeline(mlir::ModuleOp module, llvm::StringRef pipeline);

/// Nothing for a model that has no step yet.
std::optional<int64_t> batchSizeOf(mlir::ModuleOp module);

/// A copy that can be started up and stepped. A bare model gets a step of `batchSize` rows that
/// only computes its loss, and split types are made local. Null on failure.
mlir::OwningOpRef<mlir::ModuleOp> runnableCopy(mlir::ModuleOp module, int64_t batchSize);

/// Writes made-up values to the loaded states, then runs `@startup` and any `@refresh`.
mlir::LogicalResult startUp(Machine &machine, mlir::ModuleOp module);

const Tensor *valueNamed(llvm::ArrayRef<NamedTensor> values, llvm::StringRef name);

/// A check's `tolerance` if it is given, and otherwise one that suits the module's narrowest
/// floats.
double toleranceFor(mlir::ModuleOp module, const mlir::Pass::Option<double> &tolerance);

/// The difference that a tolerance allows in the elements of this tensor.
double allowedError(const Tensor &tensor, double tolerance);

/// Trains and evaluates on both machines, and reports the first value that differs. Inputs and
/// states are as `module`, which `expected` runs, declares them.
mlir::LogicalResult compareTraining(mlir::ModuleOp module, Machine &expected, Machine &actual,
                                    double tolerance, uint64_t seed);

} // namespace dtc::interpreter
