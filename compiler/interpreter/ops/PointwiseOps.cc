#include "compiler/interpreter/Frame.h"
#include "runtime/format/Random.h"

#include <cmath>
#include <compare>
#include <numbers>

using namespace mlir;
using namespace dtc::train;

namespace dtc::interpreter {
namespace {

auto unary(double (*function)(double)) {
  return [=](auto op, Frame &frame) {
    const Tensor &input = frame[op.getInput()];
    frame.define(op, [&](Index index) { return function(input[index].real); });
  };
}

/// `function` takes two doubles or two int64_t.
auto binary(auto function) {
  return [=](auto op, Frame &frame) {
    const Tensor &lhs = frame[op.getLhs()];
    const Tensor &rhs = frame[op.getRhs()];
    frame.define(op, [&](Index index) -> Element {
      if (lhs.isFloat())
        return function(lhs[index].real, rhs[index].real);
      return function(lhs[index].integer, rhs[index].integer);
    });
  };
}

/// Like `binary`, but integers wrap around.
auto arithmetic(auto function) {
  return binary([=]<typename Number>(Number lhs, Number rhs) {
    using Wrapping = std::conditional_t<std::is_integral_v<Number>, uint64_t, Number>;
    return function(static_cast<Wrapping>(lhs), static_cast<Wrapping>(rhs));
  });
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double gelu(double x) { return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2; }

double geluTanh(double x) {
  return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + (0.044715 * x * x * x)))) / 2;
}

bool holds(Predicate predicate, std::partial_ordering order) {
  switch (predicate) {
  case Predicate::Equal:
    return std::is_eq(order);
  case Predicate::NotEqual:
    return std::is_neq(order);
  case Predicate::Less:
    return std::is_lt(order);
  case Predicate::LessOrEqual:
    return std::is_lteq(order);
  case Predicate::Greater:
    return std::is_gt(order);
  case Predicate::GreaterOrEqual:
    return std::is_gteq(order);
  }
  llvm_unreachable("unknown predicate");
}

int64_t truncateAndSaturate(double x) {
  if (std::isnan(x))
    return 0;
  if (x >= 0x1p63)
    return std::numeric_limits<int64_t>::max();
  return static_cast<int64_t>(std::max(x, -0x1p63));
}

void interpret(NotOp op, Frame &frame) {
  const Tensor &input = frame[op.getInput()];
  frame.define(op, [&](Index index) { return input[index].integer == 0; });
}

void interpret(DeriveKeyOp op, Frame &frame) {
  const Tensor &key = frame[op.getLhs()];
  const Tensor &number = frame[op.getRhs()];
  frame.define(op, [&](Index index) {
    return random::deriveKey(key[index].integer, number[index].integer);
  });
}

void interpret(UniformOp op, Frame &frame) {
  const Tensor &key = frame[op.getLineKey()];
  const Tensor &column = frame[op.getColumn()];
  frame.define(op, [&](Index index) -> double {
    return random::uniform(key[index].integer, column[index].integer);
  });
}

void interpret(CompareOp op, Frame &frame) {
  binary([&](auto lhs, auto rhs) { return holds(op.getPredicate(), lhs <=> rhs); })(op, frame);
}

void interpret(SelectOp op, Frame &frame) {
  const Tensor &condition = frame[op.getCondition()];
  const Tensor &onTrue = frame[op.getOnTrue()];
  const Tensor &onFalse = frame[op.getOnFalse()];
  frame.define(op, [&](Index index) {
    return condition[index].integer != 0 ? onTrue[index] : onFalse[index];
  });
}

void interpret(CastOp op, Frame &frame) {
  const Tensor &input = frame[op.getInput()];
  Type target = typeOf(op).getElementType();
  frame.define(op, [&](Index index) -> Element {
    Element from = input[index];
    if (target.isInteger(1))
      return input.isFloat() ? from.real != 0 : from.integer != 0;
    if (target.isInteger())
      return input.isFloat() ? truncateAndSaturate(from.real) : from.integer;
    return input.isFloat() ? from.real : static_cast<double>(from.integer);
  });
}

} // namespace

void OpTable::addPointwiseOps() {
  add<AddOp>(arithmetic(std::plus()));
  add<SubOp>(arithmetic(std::minus()));
  add<MulOp>(arithmetic(std::multiplies()));
  add<DivOp>(binary(std::divides()));
  add<MaxOp>(binary([](auto lhs, auto rhs) { return lhs > rhs || std::isnan(lhs) ? lhs : rhs; }));
  add<MinOp>(binary([](auto lhs, auto rhs) { return lhs < rhs || std::isnan(lhs) ? lhs : rhs; }));
  add<AndOp>(binary(std::logical_and()));
  add<OrOp>(binary(std::logical_or()));

  add<NegOp>(unary([](double x) { return -x; }));
  add<AbsOp>(unary([](double x) { return std::abs(x); }));
  add<ExpOp>(unary([](double x) { return std::exp(x); }));
  add<LogOp>(unary([](double x) { return std::log(x); }));
  add<SqrtOp>(unary([](double x) { return std::sqrt(x); }));
  add<TanhOp>(unary([](double x) { return std::tanh(x); }));
  add<ErfOp>(unary([](double x) { return std::erf(x); }));
  add<SinOp>(unary([](double x) { return std::sin(x); }));
  add<CosOp>(unary([](double x) { return std::cos(x); }));

  add<StopGradientOp>(unary([](double x) { return x; }));
  add<ReluOp>(unary([](double x) { return x < 0 ? 0 : x; }));
  add<SigmoidOp>(unary(sigmoid));
  add<SiluOp>(unary([](double x) { return x * sigmoid(x); }));
  add<GeluOp>(unary(gelu));
  add<GeluTanhOp>(unary(geluTanh));

  add<NotOp, DeriveKeyOp, UniformOp, CompareOp, SelectOp, CastOp>(
      [](auto op, Frame &frame) { interpret(op, frame); });
}

} // namespace dtc::interpreter
