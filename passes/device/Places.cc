#include "passes/device/Places.h"

#include "dialects/dist/Dist.h"
#include "dialects/train/Train.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

template <typename Op, typename... Arguments>
Value Buffers::create(Location location, Arguments... arguments) {
  OpBuilder builder(location.getContext());
  builder.setInsertionPoint(&block, last ? std::next(last->getIterator()) : block.begin());
  last = builder.create<Op>(location, builder.getType<exec::BufferType>(), arguments...);
  return last->getResult(0);
}

Place Buffers::allocate(Value like, std::optional<Layout> layout) {
  Place place = allocateTogether(like).front();
  if (layout)
    place.layout = *layout;
  return place;
}

Place Buffers::allocateOnHost(Value like) {
  Place place = allocate(like);
  place.buffer.getDefiningOp<exec::AllocOp>().setHost(true);
  return place;
}

SmallVector<Place> Buffers::allocateTogether(ValueRange like) {
  SmallVector<Place> places;
  uint64_t bytes = 0;
  for (const Value value : like) {
    const int64_t width = byteWidth(typeOf(value).getElementType());
    bytes = llvm::alignTo(bytes, exec::kAlignment);
    places.push_back(
        {.layout = Layout::contiguous(shapeOf(value), static_cast<int64_t>(bytes) / width)});
    bytes += countElements(shapeOf(value), maxRows) * width;
  }
  const Value buffer = create<exec::AllocOp>(like.front().getLoc(), bytes, nullptr);
  for (Place &place : places)
    place.buffer = buffer;
  return places;
}

Place Buffers::declared(FlatSymbolRefAttr symbol, RankedTensorType type, int64_t slot) {
  Value &buffer = shared[symbol];
  if (!buffer)
    buffer = create<exec::DeclaredOp>(UnknownLoc::get(symbol.getContext()), symbol);
  const int64_t offset =
      hasRows(type.getShape()) ? slot * countElements(type.getShape(), maxRows) : 0;
  return {buffer, Layout::contiguous(type.getShape(), offset)};
}

Place Buffers::constant(DenseIntOrFPElementsAttr elements) {
  const ArrayRef<int64_t> shape = elements.getType().getShape();
  Layout layout = Layout::contiguous(shape);
  if (elements.isSplat()) {
    layout.strides.assign(shape.size(), 0);
    elements = cast<DenseIntOrFPElementsAttr>(
        elements.resizeSplat(elements.getType().clone(ArrayRef<int64_t>())));
  }
  Value &buffer = shared[elements];
  if (!buffer)
    buffer = create<exec::ConstantOp>(UnknownLoc::get(elements.getContext()), elements, nullptr);
  return {buffer, layout};
}

static bool isReduce(Operation *op) { return isa<dist::AllReduceOp, dist::SparseAllReduceOp>(op); }

OpOperand *tiedOperandOf(OpResult result) {
  Operation *op = result.getOwner();
  if (isa<exec::ZeroIfEmptyOp>(op) || (isReduce(op) && op->getNumResults() == 1))
    return &op->getOpOperand(0);
  auto dispatch = dyn_cast<exec::DispatchOp>(op);
  const auto tied = dispatch ? dispatch.getTied() : std::nullopt;
  const int64_t operand = tied ? (*tied)[result.getResultNumber()] : -1;
  return operand >= 0 ? &op->getOpOperand(operand) : nullptr;
}

SmallVector<Place> placesOfPieces(Operation *concat, const Place &whole) {
  const int64_t axis = cast<ConcatOp>(concat).getAxis();
  SmallVector<Place> places;
  int64_t begin = 0;
  for (const Value piece : concat->getOperands()) {
    places.push_back({whole.buffer, whole.layout.advanced(axis, begin)});
    begin += shapeOf(piece)[axis];
  }
  return places;
}

Destinations::Destinations(Block &block, const ValueLifetimes &lifetimes, Buffers &buffers)
    : lifetimes(lifetimes) {
  visit(block, buffers);
}

void Destinations::visit(Block &block, Buffers &buffers) {
  for (Operation &op : llvm::reverse(block)) {
    visit(&op, buffers);
    for (Region &region : op.getRegions())
      visit(region.front(), buffers);
  }
}

/// A value that one side of a branch merely hands on to a state can go there at once.
void Destinations::passStatesThrough(Operation *branch) {
  for (const OpResult result : branch->getResults()) {
    const FlatSymbolRefAttr state = stateOf(result);
    for (Region &region : branch->getRegions()) {
      Value value = region.front().back().getOperand(result.getResultNumber());
      if (state && value.getParentBlock() == branch->getBlock() &&
          lifetimes.isDeadAfter(value, branch) && states.try_emplace(value, state).second)
        break;
    }
  }
}

std::optional<Place> Destinations::of(Value value) const {
  const auto found = places.find(value);
  return found == places.end() ? std::nullopt : std::optional(found->second);
}

/// The user may overwrite the place, so nobody else may need the value afterwards.
void Destinations::prefer(OpOperand &use, const Place &place) {
  if (lifetimes.isOnlyRemainingUse(use))
    places.try_emplace(use.get(), place);
}

void Destinations::visit(Operation *op, Buffers &buffers) {
  if (auto commit = dyn_cast<CommitOp>(op)) {
    for (auto [state, value] :
         llvm::zip(commit.getStates().getAsRange<FlatSymbolRefAttr>(), commit.getValues()))
      states.try_emplace(value, state);
  } else if (isa<IfOp>(op)) {
    passStatesThrough(op);
  } else if (isReduce(op) && op->getNumResults() > 1) {
    for (auto [use, result, place] : llvm::zip(op->getOpOperands(), op->getResults(),
                                               buffers.allocateTogether(op->getResults()))) {
      places[result] = place;
      prefer(use, place);
    }
  } else if (auto concat = dyn_cast<ConcatOp>(op)) {
    if (!places.contains(concat))
      places[concat] = buffers.allocate(concat);
    for (auto [use, place] : llvm::zip(op->getOpOperands(), placesOfPieces(op, places.at(concat))))
      prefer(use, place);
  } else if (auto reshape = dyn_cast<ReshapeOp>(op)) {
    if (const FlatSymbolRefAttr state = stateOf(reshape))
      states.try_emplace(reshape.getInput(), state);
    if (const auto place = of(reshape))
      if (const auto layout = place->layout.reshaped(shapeOf(reshape), shapeOf(reshape.getInput())))
        places.try_emplace(reshape.getInput(), Place{place->buffer, *layout});
  } else {
    for (const OpResult result : op->getResults())
      if (const auto place = of(result);
          place && tiedOperandOf(result) &&
          (!isReduce(op) || place->layout.isContiguous(shapeOf(result))))
        prefer(*tiedOperandOf(result), *place);
  }
}

} // namespace dtc
