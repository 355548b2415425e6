// Cuts the fragments of a model at its handoffs.
#pragma once

#include "dialects/train/Train.h"
#include "passes/pipeline/Schedule.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/MapVector.h"

namespace dtc::pipeline {

/// One part's share of a fragment. Its values are those of the serial program.
struct PartFragment {
  int64_t part = 0;
  mlir::OwningOpRef<mlir::func::FuncOp> function;
  /// What its arguments stand for: the entry point's values, handoffs, and earlier `outputs` of the
  /// same part.
  llvm::SmallVector<mlir::Value> inputs;
  llvm::SmallVector<mlir::Value> outputs;
  /// Those that leave the part, whose operands are among the outputs.
  llvm::SmallVector<train::HandoffOp> handoffs;
};

/// A result of a run, as the sum of what some parts make of it.
struct PartialResult {
  /// One of the `outputs` of each.
  mlir::Value output;
  llvm::SmallVector<int64_t> parts;
};

/// The model's runs in one entry point: forward and, in a step, backward.
struct ModelRuns {
  /// Empty for an entry point that does not run the model.
  llvm::SmallVector<train::RunOp> runs;
  int64_t parts = 0;
  /// In an order that one micro-batch can take.
  std::vector<PartFragment> fragments;
  /// For each result that is totalled.
  llvm::MapVector<mlir::Value, PartialResult> results;
};

/// Reports an error if a value passes between parts without a handoff.
mlir::FailureOr<ModelRuns> cutAtHandoffs(mlir::func::FuncOp entry, const mlir::SymbolTable &symbols,
                                         bool deferWeightGradients);

} // namespace dtc::pipeline
