// Ops that make tensors or rearrange their elements.

#include "dialects/train/Train.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/PatternMatch.h"

#include <map>

using namespace mlir;

namespace dtc::train {

LogicalResult ConstantOp::verify() {
  if (getValue().getType() != getType())
    return emitOpError("must have the type of its elements");
  return success();
}

TypedAttr splatOf(Value value) {
  while (value.getDefiningOp() && value.getDefiningOp()->hasTrait<View>())
    value = value.getDefiningOp()->getOperand(0);
  auto constant = value.getDefiningOp<ConstantOp>();
  if (!constant || !constant.getValue().isSplat())
    return {};
  return constant.getValue().getSplatValue<TypedAttr>();
}

bool isZeros(Value value) {
  auto number = dyn_cast_or_null<FloatAttr>(splatOf(value));
  return number && number.getValue().isZero();
}

LogicalResult IotaOp::verify() {
  if (getAxis() < 0 || getAxis() >= rankOf(getResult()))
    return emitOpError() << "counts along axis " << getAxis() << ", which " << getType()
                         << " lacks";
  if (getInBatch() && !getType().isDynamicDim(getAxis()))
    return emitOpError("can count only rows in the batch");
  return success();
}

std::optional<Sharding> IotaOp::shard(unsigned, Split split, int64_t) { return Sharding{{split}}; }

Terms IotaOp::localize(Piece &piece) {
  if (piece.split.dimension != getAxis())
    return {};
  return {piece.indices().broadcast(getType().getShape(), getAxis())};
}

LogicalResult verifyRisingAxes(std::optional<Location> location, ArrayRef<int64_t> axes,
                               int64_t rank) {
  int64_t previous = -1;
  for (const int64_t axis : axes) {
    if (axis <= previous || axis >= rank)
      return emitOptionalError(location, "axes must rise and lie in [0, ", rank, "), but are [",
                               axes, "]");
    previous = axis;
  }
  return success();
}

LogicalResult BroadcastOp::verify() {
  if (failed(verifyRisingAxes(getLoc(), getAxes(), rankOf(getResult()))))
    return failure();
  const auto kept =
      llvm::map_to_vector(getAxes(), [&](int64_t axis) { return getType().getDimSize(axis); });
  return expectType(getLoc(), "the input", getInput(), kept, getType().getElementType());
}

OpFoldResult BroadcastOp::fold(FoldAdaptor) {
  if (getInput().getType() == getType())
    return getInput();
  auto inner = getInput().getDefiningOp<BroadcastOp>();
  if (!inner)
    return {};
  setAxes(llvm::map_to_vector(inner.getAxes(), [&](int64_t axis) { return getAxes()[axis]; }));
  getInputMutable().assign(inner.getInput());
  return getResult();
}

Terms BroadcastOp::differentiate(Term gradient) {
  return {gradient.sum(otherAxes(getAxes(), gradient.rank()))};
}

std::optional<Sharding> BroadcastOp::shard(unsigned position, Split split, int64_t) {
  return shardByLetters(*this, lettersOf(getAxes()) + "->*", position, split);
}

LogicalResult ReshapeOp::verify() {
  const RankedTensorType from = getInput().getType();
  if (from.getElementType() != getType().getElementType())
    return emitOpError("must keep the element type");
  if (hasRows(from.getShape()) != hasRows(getType().getShape()))
    return emitOpError("must keep '?' as an axis of its own");
  if (countElements(from.getShape()) != countElements(getType().getShape()))
    return emitOpError() << "cannot turn " << from << " into " << getType()
                         << ": the numbers of elements differ";
  return success();
}

OpFoldResult ReshapeOp::fold(FoldAdaptor) {
  return getInput().getType() == getType() ? getInput() : Value();
}

Terms ReshapeOp::differentiate(Term gradient) { return {gradient.reshape(shapeOf(getInput()))}; }

/// The split that gives each rank the same elements in another shape.
static std::optional<Split> reshapeSplit(ArrayRef<int64_t> from, ArrayRef<int64_t> to, Split split,
                                         int64_t ranks) {
  const int64_t size = from[split.dimension];
  const int64_t before = countElements(from.take_front(split.dimension));
  for (const int64_t dimension : llvm::seq<int64_t>(hasRows(to) ? 1 : 0, std::ssize(to))) {
    const int64_t outer = countElements(to.take_front(dimension));
    if (outer == before && to[dimension] == size)
      return Split{dimension, split.groups};
    // Elsewhere, padding would land among the elements.
    const int64_t runs = before * split.groups;
    if (split.isEven(size, ranks) && runs % outer == 0 &&
        to[dimension] % (runs / outer * ranks) == 0)
      return Split{dimension, runs / outer};
  }
  return std::nullopt;
}

std::optional<Sharding> ReshapeOp::shard(unsigned position, Split split, int64_t ranks) {
  const auto other = reshapeSplit(shapeOf(tensorAt(*this, position)),
                                  shapeOf(tensorAt(*this, 1 - position)), split, ranks);
  if (!other)
    return std::nullopt;
  return position == 0 ? Sharding{{split, other}} : Sharding{{other, split}};
}

LogicalResult TransposeOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                            Adaptor adaptor, SmallVectorImpl<Type> &types) {
  const RankedTensorType input = typeOf(adaptor.getInput());
  const ArrayRef<int64_t> permutation = adaptor.getPermutation();
  if (std::ssize(permutation) != input.getRank() ||
      !otherAxes(permutation, input.getRank()).empty())
    return emitOptionalError(location, "[", permutation, "] is not a permutation of the axes of ",
                             input);
  if (hasRows(input.getShape()) && permutation.front() != 0)
    return emitOptionalError(location, "'?' must stay first; a matmul can sum over the rows");
  types.push_back(input.clone(applyPermutation(input.getShape(), permutation)));
  return success();
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  return isIdentityPermutation(getPermutation()) && getInput().getType() == getType() ? getInput()
                                                                                      : Value();
}

Terms TransposeOp::differentiate(Term gradient) {
  return {gradient.transpose(invertPermutationVector(getPermutation()))};
}

std::optional<Sharding> TransposeOp::shard(unsigned position, Split split, int64_t) {
  return shardByLetters(*this, "*->" + lettersOf(getPermutation()), position, split);
}

static LogicalResult verifyFixedAxis(std::optional<Location> location, RankedTensorType type,
                                     int64_t axis) {
  if (axis < 0 || axis >= type.getRank() || type.isDynamicDim(axis))
    return emitOptionalError(location, "axis ", axis, " is not a fixed axis of ", type);
  return success();
}

static Shape withSize(ArrayRef<int64_t> shape, int64_t axis, int64_t size) {
  Shape changed(shape);
  changed[axis] = size;
  return changed;
}

LogicalResult SliceOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                        Adaptor adaptor, SmallVectorImpl<Type> &types) {
  const RankedTensorType input = typeOf(adaptor.getInput());
  const int64_t axis = adaptor.getAxis();
  const int64_t begin = adaptor.getBegin();
  const int64_t end = adaptor.getEnd();
  if (failed(verifyFixedAxis(location, input, axis)))
    return failure();
  if (begin < 0 || begin >= end || end > input.getDimSize(axis))
    return emitOptionalError(location, "[", begin, ", ", end, ") is not a part of axis ", axis,
                             " of ", input);
  types.push_back(input.clone(withSize(input.getShape(), axis, end - begin)));
  return success();
}

OpFoldResult SliceOp::fold(FoldAdaptor) {
  return getInput().getType() == getType() ? getInput() : Value();
}

/// For slices and concatenations. Along their axis, each tensor must consist of whole groups.
static std::optional<Sharding> shardAlong(Operation *op, int64_t axis, unsigned position,
                                          Split split) {
  const int64_t groupLength = shapeOf(tensorAt(op, position))[axis] / split.groups;
  Sharding sharding;
  for (const unsigned other : llvm::seq(op->getNumOperands() + 1)) {
    const int64_t size = shapeOf(tensorAt(op, other))[axis];
    if (split.dimension == axis && size % groupLength != 0)
      return std::nullopt;
    sharding.splits.push_back(split.dimension == axis ? Split{axis, size / groupLength} : split);
  }
  return sharding;
}

std::optional<Sharding> SliceOp::shard(unsigned position, Split split, int64_t) {
  if (split.dimension == getAxis() &&
      getBegin() % (shapeOf(tensorAt(*this, position))[getAxis()] / split.groups) != 0)
    return std::nullopt;
  return shardAlong(*this, getAxis(), position, split);
}

Terms SliceOp::localize(Piece &piece) {
  if (piece.split.dimension == getAxis()) {
    const int64_t groupLength = piece.size / piece.split.groups;
    setBegin(getBegin() / groupLength * piece.length());
    setEnd(getEnd() / groupLength * piece.length());
  }
  return {};
}

namespace {
/// Pieces along an axis, by where they begin.
using Pieces = std::map<int64_t, Value>;
} // namespace

/// A tensor of `type` that holds the pieces, and zeros around them.
static Term padWithZeros(TermBuilder &term, const Pieces &pieces, RankedTensorType type,
                         int64_t axis) {
  Terms all;
  int64_t end = 0;
  const auto padTo = [&](int64_t begin) {
    if (begin > end)
      all.push_back(term.filled(0, type.clone(withSize(type.getShape(), axis, begin - end))));
  };
  for (const auto &[begin, piece] : pieces) {
    padTo(begin);
    all.push_back(term(piece));
    end = begin + shapeOf(piece)[axis];
  }
  padTo(type.getDimSize(axis));
  return concat(all, axis);
}

Terms SliceOp::differentiate(Term gradient) {
  return {
      padWithZeros(gradient.builder(), {{getBegin(), gradient}}, typeOf(getInput()), getAxis())};
}

/// The gradients of slices that do not overlap add up to one concatenation.
LogicalResult AddOp::canonicalize(AddOp add, PatternRewriter &rewriter) {
  auto lhs = add.getLhs().getDefiningOp<ConcatOp>();
  auto rhs = add.getRhs().getDefiningOp<ConcatOp>();
  if (!lhs || !rhs || lhs.getAxis() != rhs.getAxis() || add.getType().getEncoding())
    return failure();
  const int64_t axis = lhs.getAxis();
  Pieces pieces;
  for (ConcatOp side : {lhs, rhs}) {
    int64_t begin = 0;
    for (const Value piece : side.getInputs()) {
      if (!isZeros(piece) && !pieces.emplace(begin, piece).second)
        return failure();
      begin += shapeOf(piece)[axis];
    }
  }
  int64_t end = 0;
  for (const auto &[begin, piece] : pieces)
    if (begin < std::exchange(end, begin + shapeOf(piece)[axis]))
      return failure();

  TermBuilder term(add.getLoc(), rewriter);
  rewriter.replaceOp(add, Value(padWithZeros(term, pieces, add.getType(), axis)));
  return success();
}

LogicalResult ConcatOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                         Adaptor adaptor, SmallVectorImpl<Type> &types) {
  if (adaptor.getInputs().empty())
    return emitOptionalError(location, "there is nothing to join");
  const RankedTensorType first = typeOf(adaptor.getInputs().front());
  const int64_t axis = adaptor.getAxis();
  int64_t total = 0;
  for (const Value input : adaptor.getInputs()) {
    if (failed(verifyFixedAxis(location, typeOf(input), axis)))
      return failure();
    const int64_t size = shapeOf(input)[axis];
    if (failed(expectType(location, "each piece", input, withSize(first.getShape(), axis, size),
                          first.getElementType())))
      return failure();
    total = std::min(total + size, kMaxElements + 1);
  }
  types.push_back(first.clone(withSize(first.getShape(), axis, total)));
  return success();
}

Terms ConcatOp::differentiate(Term gradient) {
  Terms pieces;
  int64_t end = 0;
  for (const Value input : getInputs()) {
    const int64_t begin = std::exchange(end, end + shapeOf(input)[getAxis()]);
    pieces.push_back(gradient.slice(getAxis(), begin, end));
  }
  return pieces;
}

std::optional<Sharding> ConcatOp::shard(unsigned position, Split split, int64_t) {
  return shardAlong(*this, getAxis(), position, split);
}

} // namespace dtc::train
