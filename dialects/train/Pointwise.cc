// Ops that work element by element, dropout included.

#include "dialects/train/Train.h"

#include <numbers>

using namespace mlir;

namespace dtc::train {

Terms AddOp::differentiate(Term gradient) { return {gradient, gradient}; }
Terms SubOp::differentiate(Term gradient) { return {gradient, -gradient}; }

Terms MulOp::differentiate(Term gradient) {
  return {gradient * gradient.with(getRhs()), gradient * gradient.with(getLhs())};
}

Terms DivOp::differentiate(Term gradient) {
  const Term scaled = gradient / gradient.with(getRhs());
  return {scaled, -scaled * gradient.with(getResult())};
}

/// Gives the gradient to the larger of two operands, or half of it to each.
static Terms toLarger(Term gradient, Value first, Value second) {
  const Term a = gradient.with(first);
  const Term b = gradient.with(second);
  const Term share = select(equal(a, b), gradient * 0.5, gradient);
  return {select(a >= b, share, 0), select(b >= a, share, 0)};
}

Terms MaxOp::differentiate(Term gradient) { return toLarger(gradient, getLhs(), getRhs()); }
Terms MinOp::differentiate(Term gradient) { return toLarger(gradient, getRhs(), getLhs()); }

Terms NegOp::differentiate(Term gradient) { return {-gradient}; }
Terms AbsOp::differentiate(Term gradient) { return {gradient * sign(gradient.with(getInput()))}; }
Terms ExpOp::differentiate(Term gradient) { return {gradient * gradient.with(getResult())}; }
Terms LogOp::differentiate(Term gradient) { return {gradient / gradient.with(getInput())}; }
Terms SqrtOp::differentiate(Term gradient) { return {gradient / (2 * gradient.with(getResult()))}; }

Terms TanhOp::differentiate(Term gradient) {
  const Term y = gradient.with(getResult());
  return {gradient * (1 - y * y)};
}

Terms ErfOp::differentiate(Term gradient) {
  const Term x = gradient.with(getInput());
  return {gradient * (2 * std::numbers::inv_sqrtpi * exp(-x * x))};
}

Terms SinOp::differentiate(Term gradient) {
  return {gradient * gradient.with(getInput()).apply<CosOp>()};
}

Terms CosOp::differentiate(Term gradient) {
  return {-gradient * gradient.with(getInput()).apply<SinOp>()};
}

//===------------------------------------------------------------------------------------------===//
// Activations. Each gradient needs either the input or the result, so only one is kept for it.
//===------------------------------------------------------------------------------------------===//

Terms StopGradientOp::decompose(TermBuilder &term) { return {term(getInput())}; }

Terms StopGradientOp::differentiate(Term) { return {}; }

Terms ReluOp::decompose(TermBuilder &term) { return {maximum(term(getInput()), 0)}; }
Terms ReluOp::differentiate(Term gradient) {
  return {select(gradient.with(getResult()) > 0, gradient, 0)};
}

Terms SigmoidOp::decompose(TermBuilder &term) { return {1 / (1 + exp(-term(getInput())))}; }
Terms SigmoidOp::differentiate(Term gradient) {
  const Term y = gradient.with(getResult());
  return {gradient * (y * (1 - y))};
}

Terms SiluOp::decompose(TermBuilder &term) {
  const Term x = term(getInput());
  return {x / (1 + exp(-x))};
}
Terms SiluOp::differentiate(Term gradient) {
  const Term x = gradient.with(getInput());
  const Term gate = x.apply<SigmoidOp>();
  return {gradient * (gate * (1 + x * (1 - gate)))};
}

static Term normalDistribution(Term x) {
  return 0.5 * (1 + (x * (1 / std::numbers::sqrt2)).apply<ErfOp>());
}

Terms GeluOp::decompose(TermBuilder &term) {
  const Term x = term(getInput());
  return {x * normalDistribution(x)};
}
Terms GeluOp::differentiate(Term gradient) {
  const Term x = gradient.with(getInput());
  const Term density = exp(-0.5 * x * x) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  return {gradient * (normalDistribution(x) + x * density)};
}

constexpr double kGeluLinear = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCubic = kGeluLinear * 0.044715;

static Term geluGate(Term x) { return (x * (kGeluLinear + kGeluCubic * (x * x))).apply<TanhOp>(); }

Terms GeluTanhOp::decompose(TermBuilder &term) {
  const Term x = term(getInput());
  return {0.5 * x * (1 + geluGate(x))};
}
Terms GeluTanhOp::differentiate(Term gradient) {
  const Term x = gradient.with(getInput());
  const Term gate = geluGate(x);
  const Term slope = (1 - gate * gate) * (kGeluLinear + 3 * kGeluCubic * (x * x));
  return {gradient * (0.5 * (1 + gate + x * slope))};
}

//===------------------------------------------------------------------------------------------===//
// Ops that mix element types
//===------------------------------------------------------------------------------------------===//

LogicalResult CompareOp::inferReturnTypes(MLIRContext *context, std::optional<Location> location,
                                          Adaptor adaptor, SmallVectorImpl<Type> &types) {
  if (failed(inferSameType(location, adaptor.getOperands(), types)))
    return failure();
  types.back() = typeOf(adaptor.getLhs()).clone(IntegerType::get(context, 1));
  return success();
}

LogicalResult UniformOp::inferReturnTypes(MLIRContext *context, std::optional<Location> location,
                                          Adaptor adaptor, SmallVectorImpl<Type> &types) {
  if (failed(inferSameType(location, adaptor.getOperands(), types)))
    return failure();
  types.back() = typeOf(adaptor.getColumn()).clone(Float32Type::get(context));
  return success();
}

LogicalResult SelectOp::inferReturnTypes(MLIRContext *context, std::optional<Location> location,
                                         Adaptor adaptor, SmallVectorImpl<Type> &types) {
  if (failed(expectType(location, "the condition", adaptor.getCondition(),
                        shapeOf(adaptor.getOnTrue()), IntegerType::get(context, 1))))
    return failure();
  return inferSameType(location, adaptor.getOperands().drop_front(), types);
}

Terms SelectOp::differentiate(Term gradient) {
  const Term condition = gradient.with(getCondition());
  return {Term(), select(condition, gradient, 0), select(condition, 0, gradient)};
}

LogicalResult CastOp::verify() {
  if (shapeOf(getInput()) != shapeOf(getResult()))
    return emitOpError("must keep the shape");
  return success();
}

OpFoldResult CastOp::fold(FoldAdaptor) {
  return getInput().getType() == getType() ? getInput() : Value();
}

Terms CastOp::differentiate(Term gradient) {
  return {gradient.cast(typeOf(getInput()).getElementType())};
}

//===------------------------------------------------------------------------------------------===//
// Random numbers and dropout
//===------------------------------------------------------------------------------------------===//

/// Places come from iotas, so a piece of the tensor draws what the whole would.
Terms RandomOp::decompose(TermBuilder &term) {
  const auto place = [&](ArrayRef<int64_t> shape, int64_t axis) {
    return term.make<IotaOp>(RankedTensorType::get(shape, term.getI64Type()), axis,
                             /*in_batch=*/ShapedType::isDynamic(shape[axis]));
  };
  const ArrayRef<int64_t> shape = getType().getShape();
  const ArrayRef<int64_t> lines = shape.drop_back(shape.empty() ? 0 : 1);
  Term line = lines.empty() ? term.scalar(0, term.getI64Type()) : place(lines, 0);
  for (int64_t axis = 1; axis < std::ssize(lines); ++axis)
    line = line * static_cast<double>(lines[axis]) + place(lines, axis);
  const Term column = shape.empty() ? line : place(shape, std::ssize(lines));
  return {term.make<UniformOp>(Value(deriveKey(term(getKey()), line).alongLines(column)),
                               Value(column))};
}

LogicalResult verifyDropoutRate(std::optional<Location> location, double rate) {
  if (rate >= 0 && static_cast<float>(rate) < 1)
    return success();
  return emitOptionalError(location, "the dropout rate must lie in [0, 1), but is ", rate);
}

LogicalResult DropoutOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                          Adaptor adaptor, SmallVectorImpl<Type> &types) {
  types.push_back(adaptor.getInput().getType());
  return verifyDropoutRate(location, adaptor.getRate());
}

OpFoldResult DropoutOp::fold(FoldAdaptor) {
  return getRate() == 0 && getInput().getType() == getType() ? getInput() : Value();
}

Terms DropoutOp::decompose(TermBuilder &term) {
  const Term x = term(getInput());
  if (!getRandomKey())
    return {x};
  const Term draws = term.make<RandomOp>(x.type().clone(term.getF32Type()), getRandomKey());
  return {select(draws >= getRate(), x * (1 / (1 - getRate())), 0)};
}

// The key gives the same mask again, so none is stored.
Terms DropoutOp::differentiate(Term gradient) {
  return {gradient.builder().make<DropoutOp>(Value(gradient), getRateAttr(), getRandomKey())};
}

} // namespace dtc::train
