// Loops, branches and tapes.

#include "dialects/train/Train.h"

using namespace mlir;

namespace dtc::train {

static LogicalResult verifyRegion(Operation *op, Region &region, TypeRange arguments,
                                  TypeRange yielded) {
  int depth = 0;
  for (Operation *outer = op; isa_and_nonnull<WhileOp, IfOp>(outer); outer = outer->getParentOp())
    if (++depth > kMaxNesting)
      return op->emitOpError() << "is nested more than " << kMaxNesting << " deep";
  if (region.getNumArguments() != arguments.size() ||
      !equalUpToPlacement(arguments, region.getArgumentTypes()))
    return op->emitOpError() << "needs a region that takes (" << arguments << ")";
  auto yield = dyn_cast<YieldOp>(region.front().back());
  if (!yield || !equalUpToPlacement(yielded, yield.getOperandTypes()))
    return op->emitOpError() << "needs a region that yields (" << yielded << ")";
  return success();
}

LogicalResult WhileOp::verifyRegions() {
  if (getMaxTrips() < 1 || getMaxTrips() > kMaxTrips)
    return emitOpError() << "needs max_trips between 1 and " << kMaxTrips;
  if (getInits().empty() || !equalUpToPlacement(getInits().getTypes(), getResultTypes()))
    return emitOpError("must carry at least one value, and give results of the same types");
  return verifyRegion(*this, getRegion(), getResultTypes(), getOperandTypes());
}

LogicalResult IfOp::verifyRegions() {
  if (getNumResults() == 0)
    return emitOpError("must give at least one result");
  return success(succeeded(verifyRegion(*this, getThenRegion(), {}, getResultTypes())) &&
                 succeeded(verifyRegion(*this, getElseRegion(), {}, getResultTypes())));
}

static FailureOr<Shape> entryShape(std::optional<Location> location, Value tape) {
  Shape shape(shapeOf(tape));
  if (shape.size() != (hasRows(shape) ? 3U : 2U))
    return emitOptionalError(location, "a tape is [trips, N] or [?, trips, N], not ",
                             tape.getType());
  shape.erase(shape.end() - 2);
  return shape;
}

LogicalResult TapeWriteOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                            Adaptor adaptor, SmallVectorImpl<Type> &types) {
  const auto shape = entryShape(location, adaptor.getTape());
  if (failed(shape))
    return failure();
  types.push_back(adaptor.getTape().getType());
  return expectType(location, "the entry", adaptor.getValue(), *shape,
                    typeOf(adaptor.getTape()).getElementType());
}

LogicalResult TapeReadOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                           Adaptor adaptor, SmallVectorImpl<Type> &types) {
  const auto shape = entryShape(location, adaptor.getTape());
  if (failed(shape))
    return failure();
  types.push_back(typeOf(adaptor.getTape()).clone(*shape));
  return success();
}

/// The letters of a tape of such values. Its axis of trips cannot be split.
static std::string tapeLettersFor(Value value) {
  return lettersOf(axisRange(0, rankOf(value))).insert(hasRows(shapeOf(value)) ? 1 : 0, "_");
}

std::optional<Sharding> TapeWriteOp::shard(unsigned position, Split split, int64_t) {
  const std::string tape = tapeLettersFor(getValue());
  return shardByLetters(*this, tape + ",,*->" + tape, position, split);
}

std::optional<Sharding> TapeReadOp::shard(unsigned position, Split split, int64_t) {
  return shardByLetters(*this, tapeLettersFor(getResult()) + ",->*", position, split);
}

} // namespace dtc::train
