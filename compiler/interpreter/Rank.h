#pragma once

#include "compiler/interpreter/Batch.h"
#include "compiler/interpreter/Fault.h"
#include "compiler/interpreter/Memory.h"
#include "compiler/interpreter/Mesh.h"
#include "compiler/interpreter/Rendezvous.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <functional>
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

/// Waits for communication that has started, and gives its results.
using Results = std::function<std::vector<Tensor>()>;

/// Communication on views, between its start and its wait. All is empty if it was skipped.
struct Flight {
  std::vector<Footprint> reads;
  std::vector<Footprint> writes;
  /// One for each of `writes`.
  Results results;
};

/// The number of a flight.
using Ticket = size_t;

/// One rank's state, and its surroundings while it runs an entry point.
class Rank {
public:
  /// `module` is the rank's stage.
  Rank(mlir::ModuleOp module, const BatchLayout &layout, Precision precision, const Mesh &mesh,
       int64_t index);

  /// `slot` serves a function, such as `@model`, that reads inputs without naming a slot.
  std::vector<Tensor> run(mlir::func::FuncOp function, const Batch &batch,
                          std::optional<int64_t> slot, Rendezvous &rendezvous);

  Tensor readState(train::StateOp state) const;
  void writeState(train::StateOp state, const Tensor &value);

  // What follows is for ops.

  const BatchLayout layout;
  const Precision precision;
  const mlir::SymbolTable symbols;
  const Mesh mesh;

  int64_t coordinate(llvm::StringRef axis) const { return mesh.coordinate(index, axis); }
  int64_t peer(llvm::StringRef axis, int64_t coordinate) const {
    return mesh.moved(index, axis, coordinate);
  }

  RowRange rowsOf(int64_t slot) const;
  Tensor readInput(train::InputOp input, int64_t slot) const;
  Buffer bufferOf(mlir::Operation *owner) const { return memory->bufferOf(owner); }

  size_t post(Request request) { return rendezvous->post(index, std::move(request)); }
  std::vector<Payload> collect(size_t number) { return rendezvous->collect(index, number); }

  std::map<Ticket, Flight> inFlight;
  Ticket ticketsIssued = 0;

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
