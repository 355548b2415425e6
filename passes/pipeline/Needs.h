// Which stages hold each state, and which compute each value of the entry points.
#pragma once

#include "passes/pipeline/PartFragments.h"

#include "llvm/ADT/SmallBitVector.h"

namespace dtc::pipeline {

using StageSet = llvm::SmallBitVector;

struct Entry {
  mlir::func::FuncOp function;
  ModelRuns model;
};

/// The total of a result of the model, of which some stages have a term. They add those up once
/// each is complete along the other axes, where sharding looks for it.
struct StageSum {
  /// The total, and then the all-reduces that it goes through.
  llvm::SmallVector<mlir::Operation *> ops;
  PartialResult terms;
  StageSet stages;
};

/// A stage needs the metrics, the states that its fragments read, and all that those are computed
/// from. That ends at sums over stages, and at norms of tensors that other stages have.
class Needs {
public:
  Needs(mlir::ModuleOp module, llvm::ArrayRef<Entry> entries, int64_t stages);

  StageSet holdersOf(train::StateOp state) const;
  StageSet of(mlir::Value value) const;
  /// Those that need any of its results.
  StageSet of(mlir::Operation *op) const;

  /// Null unless the op is the last one of such a sum.
  const StageSum *sumEndingAt(mlir::Operation *op) const;

  /// Whether the op is a norm or sum of squares that a stage needs without having all its operands.
  bool isSpread(mlir::Operation *op) const;
  /// The stage that counts an operand of a spread op.
  int64_t ownerOf(mlir::Value value) const;

private:
  void findSums(const Entry &entry);
  void placeStates(mlir::ModuleOp module, llvm::ArrayRef<Entry> entries);
  void findHomes(mlir::Block &block);
  StageSet homeOfInputs(mlir::Operation *op) const;
  void propagate(mlir::Block &block);
  void propagate(mlir::Operation *op);
  void require(mlir::Value value, const StageSet &set);
  void holdWhatIsRead(mlir::Operation *op, const StageSet &set);
  mlir::Operation *leaderOf(train::StateOp state) const;
  StageSet only(int64_t stage) const;

  mlir::SymbolTable symbols;
  StageSet everywhere;
  /// By a parameter, which also stands for all that is like it.
  llvm::DenseMap<mlir::Operation *, StageSet> holders;
  llvm::DenseMap<mlir::Operation *, StageSum> sums;
  /// The stages that can compute an op from what they have anyway.
  llvm::DenseMap<mlir::Operation *, StageSet> homes;
  llvm::DenseMap<mlir::Value, StageSet> needs;
  bool holdersGrew = false;
};

} // namespace dtc::pipeline
