#include "passes/device/CommandBuilder.h"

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

void CommandBuilder::launch(exec::KernelOp kernel, ArrayRef<Place> inputs,
                            ArrayRef<Place> outputs) {
  const auto viewsOf = [&](ArrayRef<Place> places, ArrayRef<Type> types) {
    SmallVector<Value> result;
    for (auto [place, type] : llvm::zip_equal(places, types))
      result.push_back(view(place, type));
    return result;
  };
  const auto read = viewsOf(inputs, kernel.getArgumentTypes());
  const auto written = viewsOf(outputs, kernel.getResultTypes());
  exec::setSlot(create<exec::LaunchOp>(kernel.getName(), read, written), slot);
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
