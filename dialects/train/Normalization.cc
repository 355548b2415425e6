// Norms and softmax. The norms' gradients take their statistics from the input again: the line is
// in cache anyway, and nothing but the input has to be kept.

#include "dialects/train/Train.h"

using namespace mlir;

namespace dtc::train {

LogicalResult verifyEpsilon(std::optional<Location> location, double epsilon) {
  if (std::isfinite(epsilon) && epsilon >= 0)
    return success();
  return emitOptionalError(location, "epsilon must be at least 0, but is ", epsilon);
}

static LogicalResult inferNormalized(std::optional<Location> location, ValueRange operands,
                                     double epsilon, SmallVectorImpl<Type> &types) {
  const RankedTensorType input = typeOf(operands.front());
  if (input.getRank() == 0 || ShapedType::isDynamic(input.getShape().back()))
    return emitOptionalError(location, "the last axis must be fixed, but the type is ", input);
  for (const Value affine : operands.drop_front())
    if (failed(expectType(location, "a norm's weight or bias", affine, input.getShape().back(),
                          input.getElementType())))
      return failure();
  types.push_back(input);
  return verifyEpsilon(location, epsilon);
}

static Term center(Term x) { return x - x.meanWithinLines().alongLines(x); }

static Term inverseRms(Term x, double epsilon) {
  return (1 / sqrt((x * x).meanWithinLines() + epsilon)).alongLines(x);
}

/// The gradients of x and w in y = x / rms(x) * w.
static std::pair<Term, Term> differentiateRms(Term x, Term weight, double epsilon, Term gradient) {
  const Term scale = inverseRms(x, epsilon);
  const Term normalized = x * scale;
  const Term weighted = gradient * weight.acrossLines(x);
  const Term radial = (weighted * normalized).meanWithinLines().alongLines(x);
  return {(weighted - normalized * radial) * scale, (gradient * normalized).sumAcrossLines()};
}

LogicalResult RmsNormOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                          Adaptor adaptor, SmallVectorImpl<Type> &types) {
  return inferNormalized(location, adaptor.getOperands(), adaptor.getEpsilon(), types);
}

Terms RmsNormOp::decompose(TermBuilder &term) {
  const Term x = term(getInput());
  return {x * inverseRms(x, getEpsilon()) * term(getWeight()).acrossLines(x)};
}

Terms RmsNormOp::differentiate(Term gradient) {
  const auto [input, weight] = differentiateRms(gradient.with(getInput()),
                                                gradient.with(getWeight()), getEpsilon(), gradient);
  return {input, weight};
}

std::optional<Sharding> RmsNormOp::shard(unsigned position, Split split, int64_t) {
  return shardByLetters(*this, "*_,_->*_", position, split);
}

LogicalResult LayerNormOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                            Adaptor adaptor, SmallVectorImpl<Type> &types) {
  return inferNormalized(location, adaptor.getOperands(), adaptor.getEpsilon(), types);
}

// A layer norm is an RMS norm of the centered input, and centering is its own transpose.

Terms LayerNormOp::decompose(TermBuilder &term) {
  const Term y = term.make<RmsNormOp>(Value(center(term(getInput()))), getWeight(), getEpsilon());
  return {getBias() ? y + term(getBias()).acrossLines(y) : y};
}

Terms LayerNormOp::differentiate(Term gradient) {
  const auto [centered, weight] = differentiateRms(
      center(gradient.with(getInput())), gradient.with(getWeight()), getEpsilon(), gradient);
  return {center(centered), weight, getBias() ? gradient.sumAcrossLines() : Term()};
}

std::optional<Sharding> LayerNormOp::shard(unsigned position, Split split, int64_t) {
  return shardByLetters(*this, "*_,_,_->*_", position, split);
}

LogicalResult SoftmaxOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                          Adaptor adaptor, SmallVectorImpl<Type> &types) {
  if (rankOf(adaptor.getInput()) == 0)
    return emitOptionalError(location, "a softmax needs an axis");
  return inferSameType(location, adaptor.getOperands(), types);
}

Terms SoftmaxOp::decompose(TermBuilder &term) {
  const Term x = term(getInput());
  const Term weights = exp(x - x.maxWithinLines().alongLines(x));
  return {weights * (1 / weights.sumWithinLines()).alongLines(x)};
}

Terms SoftmaxOp::differentiate(Term gradient) {
  const Term y = gradient.with(getResult());
  return {y * (gradient - (gradient * y).sumWithinLines().alongLines(y))};
}

std::optional<Sharding> SoftmaxOp::shard(unsigned position, Split split, int64_t) {
  return shardByLetters(*this, "*_->*_", position, split);
}

} // namespace dtc::train
