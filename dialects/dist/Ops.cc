#include "dialects/dist/Dist.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dtc::dist;

#define GET_OP_CLASSES
#include "dialects/dist/DistOps.cc.inc"

namespace dtc::dist {

static ModuleOp moduleOf(Operation *op) { return op->getParentOfType<ModuleOp>(); }

static LogicalResult verifyAxis(Operation *op, StringRef axis) {
  if (!findAxis(moduleOf(op), axis))
    return op->emitOpError() << "names axis '" << axis << "', which the mesh lacks";
  return success();
}

static LogicalResult verifyBucket(Operation *op, StringRef axis) {
  if (op->getNumOperands() != op->getNumResults())
    return op->emitOpError("needs one result for each operand");
  if (!llvm::all_equal(llvm::map_range(op->getOperands(),
                                       [](Value input) { return getElementTypeOrSelf(input); })))
    return op->emitOpError("needs operands of one element type");
  return verifyAxis(op, axis);
}

static LogicalResult expectResult(Operation *op, Type result, Type expected) {
  if (result != expected)
    return op->emitOpError() << "must give " << expected << ", not " << result;
  return success();
}

static LogicalResult expectKind(Operation *op, StringRef axis, Type input, ArrayRef<Kind> kinds) {
  if (!llvm::is_contained(kinds, kindOn(input, axis)))
    return op->emitOpError() << "needs an operand that is " << stringifyKind(kinds.front())
                             << " on '" << axis << "', not " << input;
  return success();
}

/// Checks that each result is its operand, with the placement along `axis` changed.
static LogicalResult verifyTransition(Operation *op, StringRef axis, ArrayRef<Kind> from, Kind to) {
  if (failed(verifyAxis(op, axis)))
    return failure();
  const bool placed = placedAxis(moduleOf(op)) == axis;
  for (auto [input, result] : llvm::zip(op->getOperandTypes(), op->getResultTypes()))
    if ((placed && failed(expectKind(op, axis, input, from))) ||
        failed(expectResult(op, result, placed ? placedOn(input, axis, to) : input)))
      return failure();
  return success();
}

LogicalResult AsPartialOp::verify() {
  return verifyTransition(*this, getAxis(), {Kind::Varying, Kind::Replicated}, Kind::Partial);
}

LogicalResult SparseAllReduceOp::verify() {
  if (kindOn(getNonzeros().getType(), getAxis()) != Kind::Replicated)
    return emitOpError("needs a count that is the same on all ranks");
  return verifyTransition(*this, getAxis(), Kind::Partial, Kind::Replicated);
}

LogicalResult AllReduceOp::verify() {
  if (failed(verifyBucket(*this, getAxis())))
    return failure();
  if (const auto among = getAmong())
    if (failed(
            train::verifyRisingAxes(std::nullopt, *among, axisSize(moduleOf(*this), getAxis()))) ||
        among->empty())
      return emitOpError("needs coordinates that rise and lie on its axis");
  return verifyTransition(*this, getAxis(), getMax() ? Kind::Varying : Kind::Partial,
                          Kind::Replicated);
}

/// Stages are simplified apart, and none may drop or merge what the others will join.
void AllReduceOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (getAxis() == kPipelineAxis)
    effects.emplace_back(MemoryEffects::Write::get());
}

LogicalResult verifyPieces(Operation *op, StringRef axis, TypeRange pieces, TypeRange wholes,
                           ArrayRef<int64_t> dimensions, ArrayRef<int64_t> groups) {
  if (!llvm::all_equal({pieces.size(), wholes.size(), dimensions.size(), groups.size()}))
    return op->emitOpError("needs a piece, a whole, a dimension and groups for each tensor");
  for (auto [piece, whole, dimension, count] : llvm::zip(pieces, wholes, dimensions, groups)) {
    train::Shape shape(cast<ShapedType>(piece).getShape());
    if (failed(verifySplit(shape, {dimension, count}, [&] { return op->emitOpError(); })))
      return failure();
    shape[dimension] *= axisSize(moduleOf(op), axis);
    if (cast<ShapedType>(whole).getShape() != ArrayRef(shape) ||
        getElementTypeOrSelf(piece) != getElementTypeOrSelf(whole))
      return op->emitOpError() << "cannot take " << piece << " for a piece of " << whole;
  }
  return success();
}

template <typename Op>
static LogicalResult verifyReshard(Op op, TypeRange pieces, TypeRange wholes, Kind wholeKind) {
  const StringRef axis = op.getAxis();
  if (failed(verifyBucket(op, axis)))
    return failure();
  if (placedAxis(moduleOf(op)) != axis)
    return verifyPieces(op, axis, pieces, wholes, op.getDimensions(), op.getGroups());
  if (!llvm::all_equal({pieces.size(), op.getDimensions().size(), op.getGroups().size()}))
    return op.emitOpError("needs a dimension and groups for each tensor");
  for (auto [piece, whole, dimension, groups] :
       llvm::zip(pieces, wholes, op.getDimensions(), op.getGroups()))
    if (kindOn(whole, axis) != wholeKind ||
        piece != placedOn(whole, axis, train::Split{dimension, groups}))
      return op.emitOpError() << "needs a " << stringifyKind(wholeKind) << " tensor and its split, "
                              << "not " << whole << " and " << piece;
  return success();
}

LogicalResult AllGatherOp::verify() {
  return verifyReshard(*this, getOperandTypes(), getResultTypes(), Kind::Replicated);
}

LogicalResult ReduceScatterOp::verify() {
  if (!llvm::all_of(getInputs(),
                    [](Value input) { return isa<FloatType>(getElementTypeOrSelf(input)); }))
    return emitOpError("sums only floats");
  return verifyReshard(*this, getResultTypes(), getOperandTypes(), Kind::Partial);
}

LogicalResult TakeOp::verify() {
  return verifyReshard(*this, getResultTypes(), getOperandTypes(), Kind::Replicated);
}

static LogicalResult verifyTransfers(Operation *op, TypeRange types, ArrayRef<int64_t> peers,
                                     ArrayRef<int64_t> slots) {
  if (peers.size() != types.size() || slots.size() != types.size())
    return op->emitOpError("needs a peer and a slot for each tensor");
  for (auto [type, slot] : llvm::zip(types, slots))
    if (slot < (train::hasRows(cast<ShapedType>(type).getShape()) ? 0 : -1))
      return op->emitOpError() << "cannot move " << type << " in slot " << slot;
  return success();
}

LogicalResult ExchangeOp::verify() {
  return success(
      succeeded(verifyAxis(*this, getAxis())) &&
      succeeded(verifyTransfers(*this, getOperandTypes(), getSendPeers(), getSendSlots())) &&
      succeeded(verifyTransfers(*this, getResultTypes(), getReceivePeers(), getReceiveSlots())));
}

} // namespace dtc::dist
