// Small edits to functions and declarations that several passes share.
#pragma once

#include "dialects/train/Train.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace dtc {

/// Names that passes keep for their own states.
inline constexpr llvm::StringLiteral kReservedPrefix = "dtc.";

/// Reports an error unless the module has this function, with a body of one block.
mlir::FailureOr<mlir::func::FuncOp> findFunction(mlir::ModuleOp module, llvm::StringRef name);

/// Those of train::kEntryPoints that exist.
llvm::SmallVector<mlir::func::FuncOp> entryPoints(mlir::ModuleOp module);

/// Adds a function that takes and returns nothing. The name gets a suffix if it is taken.
mlir::func::FuncOp addFunction(mlir::SymbolTable &symbols, llvm::StringRef name,
                               mlir::Location location);

/// Adds a private copy, right after the original.
mlir::func::FuncOp cloneFragment(mlir::SymbolTable &symbols, mlir::func::FuncOp original,
                                 const llvm::Twine &name);

inline mlir::Operation *returnOf(mlir::func::FuncOp function) {
  return function.front().getTerminator();
}

/// Builds just before the function's commit or, without one, its return.
train::TermBuilder buildAtEnd(mlir::func::FuncOp function);

/// Makes the function's type agree with its block's arguments and its return.
void updateType(mlir::func::FuncOp function);
void setResults(mlir::func::FuncOp function, mlir::ValueRange values);
/// Adds a result that carries `label`, which says what it is.
void addResult(mlir::func::FuncOp function, mlir::Value value, mlir::NamedAttribute label);
void addMetric(mlir::func::FuncOp function, llvm::StringRef name, mlir::Value value);

/// Runs a fragment, and sums each result over the micro-batches.
train::Terms runAndTotal(train::TermBuilder &term, mlir::func::FuncOp fragment,
                         mlir::ValueRange operands = {});
/// Replaces a run whose fragment has gained results at the end, and returns those.
mlir::ResultRange takeNewResults(train::RunOp run, mlir::func::FuncOp fragment);

void eraseDeadOps(mlir::Block &block);
inline void eraseDeadOps(mlir::func::FuncOp function) { eraseDeadOps(function.front()); }

/// Adds a declaration after the last one.
train::StateOp declareState(mlir::SymbolTable &symbols, train::Role role, const llvm::Twine &name,
                            mlir::Type type, mlir::Attribute initial);

/// The number of steps taken before this one. It is declared on first use.
train::StateOp stepCounter(mlir::SymbolTable &symbols);

/// The rank's coordinate along a mesh axis. It is declared on first use.
train::StateOp coordinateOn(mlir::SymbolTable &symbols, llvm::StringRef axis);

/// Adds to the function's commit, which is made if need be.
void commit(mlir::func::FuncOp function,
            llvm::ArrayRef<std::pair<train::StateOp, mlir::Value>> writes);

} // namespace dtc
