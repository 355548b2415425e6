// Ops that take indices: embeddings, gathers and cross-entropy.

#include "dialects/train/Train.h"

#include <limits>

using namespace mlir;

namespace dtc::train {

/// The shape of the rows that `indices` pick from a table.
static FailureOr<Shape> lookUpShape(std::optional<Location> location, Value table, Value indices,
                                    std::optional<int64_t> padding) {
  const RankedTensorType type = typeOf(table);
  if (type.getRank() != 2 || !type.hasStaticShape())
    return emitOptionalError(location, "the table must have two fixed axes, but is ", type);
  if (padding && (*padding < 0 || *padding >= type.getDimSize(0)))
    return emitOptionalError(location, "padding row ", *padding, " is not in ", type);
  Shape shape(shapeOf(indices));
  shape.push_back(type.getDimSize(1));
  return shape;
}

LogicalResult EmbeddingOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                            Adaptor adaptor, SmallVectorImpl<Type> &types) {
  const auto shape =
      lookUpShape(location, adaptor.getTable(), adaptor.getIndices(), adaptor.getPadding());
  if (failed(shape))
    return failure();
  types.push_back(typeOf(adaptor.getTable()).clone(*shape));
  return success();
}

IndexRange EmbeddingOp::getIndexRange() { return {getIndices(), shapeOf(getTable()).front()}; }

Terms EmbeddingOp::differentiate(Term gradient) {
  const Value zeros = gradient.with(getTable()).filledWith(0);
  return {gradient.builder().make<ScatterAddOp>(zeros, getIndices(), Value(gradient),
                                                getPaddingAttr())};
}

/// A rank's rows of a table must be one run, so that a subtraction makes an index local.
static std::optional<Sharding> withOneRunOfRows(std::optional<Sharding> sharding) {
  const std::optional<Split> table = sharding ? sharding->splits.front() : std::nullopt;
  return table && table->dimension == 0 && table->groups != 1 ? std::nullopt : sharding;
}

std::optional<Sharding> EmbeddingOp::shard(unsigned position, Split split, int64_t) {
  return withOneRunOfRows(shardByLetters(*this, "vh,*->*h", position, split));
}

/// Each rank gives the rows that it has, and zeros for the other ranks' rows.
Terms EmbeddingOp::localize(Piece &piece) {
  if (piece.position != 0 || piece.split.dimension != 0)
    return {};
  const Term begin = piece.begin();
  const Term indices = begin.with(getIndices());
  const Term local = indices - begin;
  const Term elsewhere =
      notEqual(local, minimum(maximum(local, 0), static_cast<double>(piece.length() - 1)));
  const Term valid = (indices >= 0) & (indices < static_cast<double>(piece.size));
  const Term rows = begin.builder().make<EmbeddingOp>(
      getTable(), Value(select(valid, select(elsewhere, 0, local), -1)), IntegerAttr());
  return {select((valid & elsewhere).alongLines(rows), 0, rows)};
}

LogicalResult ScatterAddOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                             Adaptor adaptor, SmallVectorImpl<Type> &types) {
  const auto shape =
      lookUpShape(location, adaptor.getTable(), adaptor.getIndices(), adaptor.getPadding());
  if (failed(shape))
    return failure();
  types.push_back(adaptor.getTable().getType());
  return expectType(location, "the updates", adaptor.getUpdates(), *shape,
                    typeOf(adaptor.getTable()).getElementType());
}

std::optional<Sharding> ScatterAddOp::shard(unsigned position, Split split, int64_t) {
  return withOneRunOfRows(shardByLetters(*this, "+vh,*,*h->vh", position, split));
}

Terms ScatterAddOp::localize(Piece &piece) {
  if (piece.position != 0 || piece.split.dimension != 0)
    return {};
  const Term begin = piece.begin();
  const Term indices = begin.with(getIndices());
  Term local = indices - begin;
  if (const std::optional<int64_t> padding = getPadding())
    local = select(equal(indices, static_cast<double>(*padding)), -1, local);
  getIndicesMutable().assign(local);
  removePaddingAttr();
  return {};
}

static LogicalResult verifyOneIndexPerLine(std::optional<Location> location, Value input,
                                           StringRef what, Value indices) {
  const ArrayRef<int64_t> shape = shapeOf(input);
  if (shape.empty() || ShapedType::isDynamic(shape.back()))
    return emitOptionalError(location, "the last axis must be fixed, but the type is ",
                             input.getType());
  return expectType(location, what, indices, shape.drop_back(),
                    IntegerType::get(input.getContext(), 64));
}

/// True at the place that each line's index names.
static Term oneHot(Term indices, Term whole) {
  return equal(whole.builder().iota(whole.shape(), whole.rank() - 1), indices.alongLines(whole));
}

LogicalResult GatherOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                         Adaptor adaptor, SmallVectorImpl<Type> &types) {
  types.push_back(typeOf(adaptor.getInput()).clone(shapeOf(adaptor.getIndices())));
  return verifyOneIndexPerLine(location, adaptor.getInput(), "the indices", adaptor.getIndices());
}

IndexRange GatherOp::getIndexRange() { return {getIndices(), shapeOf(getInput()).back()}; }

Terms GatherOp::decompose(TermBuilder &term) {
  const Term input = term(getInput());
  const Term indices = term(getIndices());
  const Term inRange = (indices >= 0) & (indices < static_cast<double>(input.shape().back()));
  const Term picked = select(oneHot(indices, input), input, 0).sumWithinLines();
  return {select(inRange, picked, std::numeric_limits<double>::quiet_NaN())};
}

Terms GatherOp::differentiate(Term gradient) {
  const Term input = gradient.with(getInput());
  return {select(oneHot(gradient.with(getIndices()), input), gradient.alongLines(input), 0)};
}

LogicalResult CrossEntropyOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                               Adaptor adaptor, SmallVectorImpl<Type> &types) {
  types.push_back(typeOf(adaptor.getLogits()).clone(ArrayRef<int64_t>()));
  return verifyOneIndexPerLine(location, adaptor.getLogits(), "the labels", adaptor.getLabels());
}

IndexRange CrossEntropyOp::getIndexRange() {
  return {getLabels(), shapeOf(getLogits()).back(), /*ignorable=*/true};
}

static Term countOrOne(Term flags, Type element) {
  return maximum(flags.cast(element).sumAll(), 1);
}

Terms CrossEntropyOp::decompose(TermBuilder &term) {
  const Term logits = term(getLogits());
  const Term counted = notEqual(term(getLabels()), kIgnoredLabel);
  const Term count = countOrOne(counted, logits.element());
  const Term shifted = logits - logits.maxWithinLines().alongLines(logits);
  const Term picked = term.make<GatherOp>(Value(shifted), getLabels());
  const Term losses = log(exp(shifted).sumWithinLines()) - picked;
  return {select(counted, losses, 0).sumAll() / count};
}

Terms CrossEntropyOp::differentiate(Term gradient) {
  const Term logits = gradient.with(getLogits());
  const Term labels = gradient.with(getLabels());
  const Term counted = notEqual(labels, kIgnoredLabel);
  const Term scale = select(counted, gradient / countOrOne(counted, logits.element()), 0);
  const Term miss = logits.apply<SoftmaxOp>() - oneHot(labels, logits).cast(logits.element());
  return {miss * scale.alongLines(logits)};
}

} // namespace dtc::train
