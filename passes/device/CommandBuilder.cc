#include "passes/device/CommandBuilder.h"

#include "dialects/dist/Dist.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

Value CommandBuilder::view(const Place &place, Type tensor) {
  const MemRefType type = place.layout.viewType(cast<RankedTensorType>(tensor));
  Value &made = views[{place.buffer, type}];
  if (made)
    return made;
  // Outside all loops and branches, so that any later command can use it.
  const InsertionGuard guard(*this);
  if (getBlock() != &top)
    setInsertionPoint(top.findAncestorOpInBlock(*getBlock()->getParentOp()));
  return made = create<exec::ViewOp>(type, place.buffer);
}

Value CommandBuilder::viewToWrite(const Place &place, Type tensor) {
  inFlight.waitForReadersOf(place.buffer);
  return view(place, tensor);
}

SmallVector<Value> CommandBuilder::viewsOf(ArrayRef<Place> places, TypeRange tensors, bool write) {
  SmallVector<Value> result;
  for (auto [place, tensor] : llvm::zip_equal(places, tensors))
    result.push_back(write ? viewToWrite(place, tensor) : view(place, tensor));
  return result;
}

void CommandBuilder::launch(exec::KernelOp kernel, ArrayRef<Place> inputs,
                            ArrayRef<Place> outputs) {
  const auto read = viewsOf(inputs, kernel.getArgumentTypes(), /*write=*/false);
  const auto written = viewsOf(outputs, kernel.getResultTypes(), /*write=*/true);
  exec::setSlot(create<exec::LaunchOp>(kernel.getName(), read, written), slot);
}

void CommandBuilder::startReduce(Operation *op, ArrayRef<Place> places, Value nonzeros) {
  RankedTensorType type = typeOf(op->getResults().back());
  Place whole = places.front();
  if (places.size() > 1) {
    const int64_t count = places.back().layout.end(type.getShape(), buffers.rows());
    type = type.clone(count);
    whole.layout = Layout::contiguous(count);
  }
  auto dense = dyn_cast<dist::AllReduceOp>(op);
  auto command = create<exec::AllReduceOp>(
      getType<exec::TicketType>(), op->getAttrOfType<StringAttr>("axis").getValue(),
      viewToWrite(whole, type), nonzeros, dense && dense.getMax(),
      dense ? dense.getAmongAttr() : DenseI64ArrayAttr());
  exec::setSlot(command, slot);
  inFlight.add(op, command);
}

void CommandBuilder::startTransfer(Operation *op, ArrayRef<Place> inputs, ArrayRef<Place> outputs) {
  inFlight.waitForPredecessorOf(op);
  const auto read = viewsOf(inputs, op->getOperandTypes(), /*write=*/false);
  const auto written = viewsOf(outputs, op->getResultTypes(), /*write=*/true);
  const Type ticket = getType<exec::TicketType>();
  const auto collective = [&](exec::CollectiveKind kind, auto known) {
    return create<exec::CollectiveOp>(ticket, kind, known.getAxis(), read, written,
                                      known.getDimensions(), known.getGroups());
  };
  using enum exec::CollectiveKind;
  Operation *command =
      TypeSwitch<Operation *, Operation *>(op)
          .Case([&](dist::AllGatherOp known) { return collective(AllGather, known); })
          .Case([&](dist::ReduceScatterOp known) { return collective(ReduceScatter, known); })
          .Case([&](dist::TakeOp known) { return collective(Take, known); })
          .Case([&](dist::ExchangeOp known) {
            return create<exec::ExchangeOp>(ticket, known.getAxis(), read, written,
                                            known.getSendPeers(), known.getSendSlots(),
                                            known.getReceivePeers(), known.getReceiveSlots());
          });
  exec::setSlot(command, slot);
  inFlight.add(op, command->getResult(0),
               llvm::map_to_vector(inputs, [](const Place &place) { return place.buffer; }));
  // Nothing travels, so there is nothing to overlap.
  if (isa<dist::TakeOp>(op))
    inFlight.waitFor(op);
}

bool CommandBuilder::Move::isNeeded() const {
  const auto differs = [&](int64_t axis) {
    return shapeOf(value)[axis] != 1 && from.layout.strides[axis] != to.layout.strides[axis];
  };
  return from.buffer != to.buffer || from.layout.offset != to.layout.offset ||
         llvm::any_of(llvm::seq(rankOf(value)), differs);
}

Place CommandBuilder::copy(const Move &move) {
  if (move.isNeeded())
    launch(kernels.getCopy(typeOf(move.value), getLoc()), move.from, move.to);
  return move.to;
}

void CommandBuilder::copyAtOnce(SmallVector<Move> moves) {
  llvm::erase_if(moves, [](const Move &move) { return !move.isNeeded(); });
  DenseSet<Value> written;
  for (const Move &move : moves)
    written.insert(move.to.buffer);
  for (Move &move : moves)
    if (written.contains(move.from.buffer))
      move.from = copy({move.value, move.from, buffers.allocate(move.value)});
  for (const Move &move : moves)
    copy(move);
}

} // namespace dtc
