// What the definition of an op sees, and how it is registered.
#pragma once

#include "compiler/interpreter/Rank.h"

#include "llvm/Support/SaveAndRestore.h"

#include <deque>
#include <functional>
#include <variant>

namespace dtc::interpreter {

enum class Access : uint8_t { Read, Write };

/// What an SSA value holds. A memref holds its buffer, since its type says the rest.
using Datum = std::variant<Tensor, Buffer, Ticket>;

/// The values of one call of a function or kernel.
class Frame {
public:
  Frame(Rank &rank, std::optional<int64_t> slot) : rank(rank), slot(slot) {}

  /// While it lives, the frame is in the given slot, if one is given.
  struct InSlot : llvm::SaveAndRestore<std::optional<int64_t>> {
    InSlot(Frame &frame, std::optional<int64_t> slot)
        : SaveAndRestore(frame.slot, slot ? slot : frame.slot) {}
  };

  /// Runs a function's or kernel's body in a new frame, in this one's slot, and gives its results.
  std::vector<Tensor> call(mlir::Region &body, std::vector<Tensor> arguments) const;
  /// Runs a region among this frame's values, and gives what it yields. Its own values end with it.
  std::vector<Tensor> enter(mlir::Region &region, std::vector<Tensor> arguments = {});

  template <typename Held>
  const Held &get(mlir::Value value) const {
    return std::get<Held>(*values.at(value));
  }
  const Tensor &operator[](mlir::Value value) const { return get<Tensor>(value); }
  /// Views among them are read.
  std::vector<Tensor> tensors(mlir::ValueRange values) const;
  /// The integer in a scalar or in a view of one, or nothing for an operand that is left out.
  std::optional<int64_t> optionalCount(mlir::Value value) const;
  /// Faults if the access would race with communication in flight.
  Footprint footprintOf(mlir::Value view, Access access) const;
  Footprint contiguousFootprintOf(mlir::Value view, Access access) const;

  /// Rounds a tensor, and faults if it does not fit the value's type.
  void set(mlir::Value value, Datum datum);
  void setAll(mlir::ValueRange values, std::vector<Tensor> tensors);
  /// Sets a tensor element by element.
  void define(mlir::Value value, llvm::function_ref<Element(Index)> element);

  /// The value's shape, with this slot's rows for `?`.
  Shape shapeOf(mlir::Value value) const;
  Tensor zerosLike(mlir::Value value) const;
  Tensor poisonLike(mlir::Value value) const;

  /// The running op's slot: its own `exec.slot`, or that of what encloses or calls it.
  std::optional<int64_t> currentSlot() const { return slot; }
  /// Faults if there is none.
  int64_t requireSlot() const;
  RowRange rows() const { return rank.rowsOf(requireSlot()); }
  bool slotIsEmpty() const { return slot && rows().count == 0; }

  /// The number that `train.random` draws for one place in a tensor whose type has this shape.
  double uniform(mlir::Value key, llvm::ArrayRef<int64_t> shape, Index index) const;

  Rank &rank;

private:
  void run(mlir::Operation &op);

  std::optional<int64_t> slot;
  int depth = 0;
  std::deque<Datum> storage;
  llvm::DenseMap<mlir::Value, const Datum *> values;
};

/// Each op's definition: a function that sets its results from its operands.
class OpTable {
public:
  using Definition = std::function<void(mlir::Operation *, Frame &)>;

  /// `interpret` takes any of `Ops` and a frame.
  template <typename... Ops>
  void add(auto interpret) {
    ((definitions[mlir::TypeID::get<Ops>()] =
          [=](mlir::Operation *op, Frame &frame) { interpret(llvm::cast<Ops>(op), frame); }),
     ...);
  }

  static const Definition &lookUp(mlir::Operation *op);

private:
  OpTable();

  // One for each file in ops/.
  void addBufferOps();
  void addCommunicationOps();
  void addControlOps();
  void addLayerOps();
  void addStatisticOps();
  void addPointwiseOps();
  void addStructureOps();
  void addTensorOps();
  void addUpdateOps();
  void addWindowOps();

  llvm::DenseMap<mlir::TypeID, Definition> definitions;
};

} // namespace dtc::interpreter
