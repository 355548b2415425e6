#pragma once

#include "compiler/interpreter/Batch.h"
#include "compiler/interpreter/Memory.h"
#include "compiler/interpreter/Rendezvous.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <map>

namespace dtc::interpreter {

enum class Precision : uint8_t {
  /// Each op computes in double, and rounds its results to their element type.
  Rounded,
  /// Tensors stay in double throughout, as finite differences need. Buffers still round.
  Exact,
};

/// A run of rows in the whole batch.
struct RowRange {
  int64_t first = 0;
  int64_t count = 0;
};

/// One rank's state, and its surroundings while it runs an entry point.
class Rank {
public:
  Rank(mlir::ModuleOp module, const BatchLayout &layout, Precision precision, int64_t index);

  /// `slot` serves a function, such as `@model`, that reads inputs without naming a slot.
  std::vector<Tensor> run(mlir::func::FuncOp function, const Batch &batch,
                          std::optional<int64_t> slot, Rendezvous &rendezvous);

  Tensor readState(train::StateOp state) const;
  void writeState(train::StateOp state, const Tensor &value);

  // What follows is for ops.

  const BatchLayout layout;
  const Precision precision;
  const mlir::SymbolTable symbols;

  RowRange rowsOf(int64_t slot) const;
  Tensor readInput(train::InputOp input, int64_t slot) const;
  Buffer bufferOf(mlir::Operation *owner) const { return memory->bufferOf(owner); }

  /// Starts to sum tensors over the ranks. The ticket that this returns finishes it. Faults if a
  /// term has more than `nonzeros` elements that are not zero.
  size_t startSum(mlir::Operation *collective, std::vector<Tensor> terms,
                  std::optional<int64_t> nonzeros = std::nullopt);
  /// The sums of 16-bit terms are still in fp32.
  std::vector<Tensor> finishSum(size_t ticket);

  /// The views that unfinished collectives own, by ticket.
  std::map<size_t, Footprint> inFlight;

private:
  void writeInputs();

  mlir::ModuleOp module;
  int64_t index;
  /// States live in `memory` if the module has buffers, and otherwise in `states`.
  std::unique_ptr<Memory> memory;
  llvm::DenseMap<mlir::Operation *, Tensor> states;

  const Batch *batch = nullptr;
  Rendezvous *rendezvous = nullptr;
};

} // namespace dtc::interpreter
