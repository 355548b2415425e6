#pragma once

#include "dialects/train/Train.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/MapVector.h"

namespace dtc::pipeline {

/// Replaces the runs of an entry point, which has one slot, with runs on any slots in any order.
class Repeater {
public:
  explicit Repeater(mlir::func::FuncOp entry);

  /// Reports an error if a micro-batch's value is used by something other than a sum over them.
  mlir::LogicalResult check() const;

  /// The run that a micro-batch's value comes from, or null for any other value.
  train::RunOp sourceOf(mlir::Value value) const { return sources.lookup(value.getDefiningOp()); }

  /// Adds the run on a slot, with the ops that feed it and those that lead to its totals.
  void repeat(train::RunOp run, int64_t slot);
  mlir::IRMapping &valuesOf(int64_t slot);

  /// Replaces each total with its running sum, and erases all that was repeated.
  void finish();

  /// Where the repetitions go.
  mlir::OpBuilder builder;

private:
  /// What is repeated for one run.
  struct Group {
    llvm::SmallVector<mlir::Operation *> ops;
    /// A copy of the fragment that adds to running sums. It is made on first use.
    mlir::func::FuncOp accumulating;
    llvm::SmallVector<int64_t> tied;
    bool hasRun = false;
  };

  void findGroups();
  void addFeeders(mlir::Operation *op, Group &group, llvm::DenseSet<mlir::Operation *> &unclaimed);
  void makeAccumulating(train::RunOp run, Group &group);
  void accumulate(train::RunOp run, Group &group, int64_t slot);

  mlir::func::FuncOp entry;
  mlir::SymbolTable symbols;
  llvm::MapVector<mlir::Operation *, Group> groups;
  llvm::DenseMap<mlir::Operation *, train::RunOp> sources;
  /// The exchanges and all groups' ops, in order.
  llvm::SmallVector<mlir::Operation *> originals;
  std::vector<mlir::IRMapping> slots;
  /// By what a total takes.
  mlir::IRMapping sums;
};

} // namespace dtc::pipeline
