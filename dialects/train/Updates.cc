// Norms, clips and optimizer updates.

#include "dialects/train/Train.h"

using namespace mlir;

namespace dtc::train {

/// For an update whose first `tensors` operands, and whose `results`, all have one type.
static LogicalResult inferUpdated(std::optional<Location> location, ValueRange operands,
                                  size_t tensors, size_t results, SmallVectorImpl<Type> &types) {
  if (failed(inferSameType(location, operands.take_front(tensors), types)))
    return failure();
  types.resize(results, operands.front().getType());
  return success();
}

/// Exactly 1 minus the fp32 value, which is what keeps Adam's first bias correction exact.
static double oneMinus(double setting) { return 1.0F - static_cast<float>(setting); }

static LogicalResult inferNorm(std::optional<Location> location, ValueRange inputs, Type element,
                               SmallVectorImpl<Type> &types) {
  for (const Value input : inputs)
    if (hasRows(shapeOf(input)))
      return emitOptionalError(location, "a norm's operands cannot have rows");
  types.push_back(RankedTensorType::get({}, element));
  return success();
}

LogicalResult NormOp::inferReturnTypes(MLIRContext *context, std::optional<Location> location,
                                       Adaptor adaptor, SmallVectorImpl<Type> &types) {
  return inferNorm(location, adaptor.getInputs(), Float32Type::get(context), types);
}

Terms NormOp::decompose(TermBuilder &term) {
  return {sqrt(term.make<SumSquaresOp>(getInputs())).cast(term.getF32Type())};
}

LogicalResult SumSquaresOp::inferReturnTypes(MLIRContext *context, std::optional<Location> location,
                                             Adaptor adaptor, SmallVectorImpl<Type> &types) {
  return inferNorm(location, adaptor.getInputs(), Float64Type::get(context), types);
}

Terms SumSquaresOp::decompose(TermBuilder &term) {
  Term total = term.scalar(0, term.getF64Type());
  for (const Value input : getInputs()) {
    const Term wide = term(input).reshape(countElements(shapeOf(input))).cast(term.getF64Type());
    total = total + (wide * wide).sumAll();
  }
  return {total};
}

LogicalResult ClipOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                       Adaptor adaptor, SmallVectorImpl<Type> &types) {
  if (adaptor.getLimit() <= 0)
    return emitOptionalError(location, "the limit must be positive");
  return inferUpdated(location, adaptor.getOperands(), 1, 1, types);
}

Terms ClipOp::decompose(TermBuilder &term) {
  const Term gradient = term(getGradient());
  return {gradient * (getLimit() / maximum(term(getNorm()), getLimit())).cast(gradient.element())};
}

LogicalResult RegularizeOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                             Adaptor adaptor, SmallVectorImpl<Type> &types) {
  return inferUpdated(location, adaptor.getOperands(), 2, 1, types);
}

Terms RegularizeOp::decompose(TermBuilder &term) {
  Term gradient = term(getGradient());
  if (getL2() != 0)
    gradient = gradient + getL2() * term(getParameter());
  if (getL1() != 0)
    gradient = gradient + getL1() * sign(term(getParameter()));
  return {gradient};
}

LogicalResult SgdOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                      Adaptor adaptor, SmallVectorImpl<Type> &types) {
  return inferUpdated(location, adaptor.getOperands(), 2, 1, types);
}

Terms SgdOp::decompose(TermBuilder &term) {
  return {term(getParameter()) - term(getRate()) * term(getGradient())};
}

LogicalResult MomentumOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                           Adaptor adaptor, SmallVectorImpl<Type> &types) {
  return inferUpdated(location, adaptor.getOperands(), 3, 2, types);
}

Terms MomentumOp::decompose(TermBuilder &term) {
  const Term gradient = term(getGradient());
  const Term velocity = getMomentum() * term(getVelocity()) + gradient;
  const Term direction = getNesterov() ? gradient + getMomentum() * velocity : velocity;
  return {term(getParameter()) - term(getRate()) * direction, velocity};
}

LogicalResult AdamOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                       Adaptor adaptor, SmallVectorImpl<Type> &types) {
  return inferUpdated(location, adaptor.getOperands(), 4, 3, types);
}

template <typename Op>
static std::pair<Term, Term> advanceMoments(TermBuilder &term, Op op) {
  const Term gradient = term(op.getGradient());
  return {op.getBeta1() * term(op.getMoment1()) + oneMinus(op.getBeta1()) * gradient,
          op.getBeta2() * term(op.getMoment2()) + oneMinus(op.getBeta2()) * gradient * gradient};
}

Terms AdamOp::decompose(TermBuilder &term) {
  const Term rate = term(getRate());
  const Term stepSize = rate / (1 - term(getBeta1Power()));
  const Term correction = sqrt(1 - term(getBeta2Power()));
  const auto [m, v] = advanceMoments(term, *this);
  Term parameter = term(getParameter());
  if (getDecay() != 0)
    parameter = parameter * (1 - rate * getDecay());
  return {parameter - m / (sqrt(v) / correction + getEpsilon()) * stepSize, m, v};
}

LogicalResult AdamDirectionOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                                Adaptor adaptor, SmallVectorImpl<Type> &types) {
  return inferUpdated(location, adaptor.getOperands(), 3, 3, types);
}

Terms AdamDirectionOp::decompose(TermBuilder &term) {
  const Term correction1 = 1 - term(getBeta1Power());
  const Term correction2 = 1 - term(getBeta2Power());
  const auto [m, v] = advanceMoments(term, *this);
  return {m / correction1 / (sqrt(v / correction2) + getEpsilon()), m, v};
}

LogicalResult TopKOp::inferReturnTypes(MLIRContext *context, std::optional<Location> location,
                                       Adaptor adaptor, SmallVectorImpl<Type> &types) {
  if (hasRows(shapeOf(adaptor.getInput())))
    return emitOptionalError(location, "the input cannot have rows");
  types.push_back(typeOf(adaptor.getInput()).clone(IntegerType::get(context, 1)));
  return success();
}

} // namespace dtc::train
