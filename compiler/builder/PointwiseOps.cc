#include "compiler/builder/Graph.h"
#include "compiler/builder/ModelIr.h"
#include "dtc/Error.h"

#include <format>

namespace dtc {
namespace {

using compiler::Call;

/// The first operand that is not a plain number. It decides their graph and element type.
const Value &leaderOf(const Operand &lhs, const Operand &rhs) {
  for (const Operand *operand : {&lhs, &rhs})
    if (const auto *value = std::get_if<Value>(&operand->value))
      return *value;
  throw InputError(std::format("{}:{}:{}: one operand must be a Value", lhs.caller.file,
                               lhs.caller.line, lhs.caller.column));
}

Value valueOf(Call &call, const Operand &operand, DType numberType) {
  if (const auto *number = std::get_if<double>(&operand.value))
    return call.number(*number, numberType);
  return std::get<Value>(operand.value);
}

/// NumPy's rule: shapes line up at their ends, and a size of 1 stretches.
Shape commonShape(const Call &call, const Shape &lhs, const Shape &rhs) {
  const bool isLeftLonger = lhs.size() >= rhs.size();
  Shape common = isLeftLonger ? lhs : rhs;
  for (auto [size, other] :
       llvm::zip(llvm::reverse(common), llvm::reverse(isLeftLonger ? rhs : lhs))) {
    if (size != other && size != 1 && other != 1)
      call.fail(std::format("the shapes {} and {} do not broadcast", toString(lhs), toString(rhs)));
    if (size == 1)
      size = other;
  }
  return common;
}

llvm::SmallVector<mlir::Value> broadcastTogether(const Call &call, llvm::ArrayRef<Value> values,
                                                 Caller caller) {
  Shape shape;
  for (const Value &value : values)
    shape = commonShape(call, shape, compiler::shapeOf(call.use(value).getType()));
  return llvm::map_to_vector(
      values, [&](const Value &value) { return call.use(broadcast(value, shape, caller)); });
}

template <typename Op>
Value unary(const Value &input, Caller caller) {
  Call call(input, caller);
  return call.infer<Op>(call.use(input));
}

template <typename Op, typename... Attributes>
Value binary(const Operand &lhs, const Operand &rhs, Attributes... attributes) {
  const Value &leader = leaderOf(lhs, rhs);
  Call call(leader, lhs.caller);
  const auto operands = broadcastTogether(
      call, {valueOf(call, lhs, leader.type()), valueOf(call, rhs, leader.type())}, lhs.caller);
  return call.infer<Op>(attributes..., operands[0], operands[1]);
}

} // namespace

Value operator+(const Operand &lhs, const Operand &rhs) { return binary<train::AddOp>(lhs, rhs); }
Value operator-(const Operand &lhs, const Operand &rhs) { return binary<train::SubOp>(lhs, rhs); }
Value operator*(const Operand &lhs, const Operand &rhs) { return binary<train::MulOp>(lhs, rhs); }
Value operator/(const Operand &lhs, const Operand &rhs) { return binary<train::DivOp>(lhs, rhs); }
Value maximum(const Operand &lhs, const Operand &rhs) { return binary<train::MaxOp>(lhs, rhs); }
Value minimum(const Operand &lhs, const Operand &rhs) { return binary<train::MinOp>(lhs, rhs); }
Value logicalAnd(const Operand &lhs, const Operand &rhs) { return binary<train::AndOp>(lhs, rhs); }
Value logicalOr(const Operand &lhs, const Operand &rhs) { return binary<train::OrOp>(lhs, rhs); }

Value equal(const Operand &lhs, const Operand &rhs) {
  return binary<train::CompareOp>(lhs, rhs, train::Predicate::Equal);
}
Value notEqual(const Operand &lhs, const Operand &rhs) {
  return binary<train::CompareOp>(lhs, rhs, train::Predicate::NotEqual);
}
Value less(const Operand &lhs, const Operand &rhs) {
  return binary<train::CompareOp>(lhs, rhs, train::Predicate::Less);
}
Value lessOrEqual(const Operand &lhs, const Operand &rhs) {
  return binary<train::CompareOp>(lhs, rhs, train::Predicate::LessOrEqual);
}
Value greater(const Operand &lhs, const Operand &rhs) {
  return binary<train::CompareOp>(lhs, rhs, train::Predicate::Greater);
}
Value greaterOrEqual(const Operand &lhs, const Operand &rhs) {
  return binary<train::CompareOp>(lhs, rhs, train::Predicate::GreaterOrEqual);
}

Value logicalNot(const Value &input, Caller caller) { return unary<train::NotOp>(input, caller); }
Value stopGradient(const Value &input, Caller caller) {
  return unary<train::StopGradientOp>(input, caller);
}
Value abs(const Value &input, Caller caller) { return unary<train::AbsOp>(input, caller); }
Value exp(const Value &input, Caller caller) { return unary<train::ExpOp>(input, caller); }
Value log(const Value &input, Caller caller) { return unary<train::LogOp>(input, caller); }
Value sqrt(const Value &input, Caller caller) { return unary<train::SqrtOp>(input, caller); }
Value tanh(const Value &input, Caller caller) { return unary<train::TanhOp>(input, caller); }
Value erf(const Value &input, Caller caller) { return unary<train::ErfOp>(input, caller); }
Value sin(const Value &input, Caller caller) { return unary<train::SinOp>(input, caller); }
Value cos(const Value &input, Caller caller) { return unary<train::CosOp>(input, caller); }
Value relu(const Value &input, Caller caller) { return unary<train::ReluOp>(input, caller); }
Value sigmoid(const Value &input, Caller caller) { return unary<train::SigmoidOp>(input, caller); }
Value silu(const Value &input, Caller caller) { return unary<train::SiluOp>(input, caller); }
Value gelu(const Value &input, Caller caller) { return unary<train::GeluOp>(input, caller); }
Value geluTanh(const Value &input, Caller caller) {
  return unary<train::GeluTanhOp>(input, caller);
}

Value operator-(const Operand &input) {
  const Value &value = leaderOf(input, input);
  if (value.type() == DType::Int64)
    return Operand(0, input.caller) - input;
  return unary<train::NegOp>(value, input.caller);
}

Value select(const Value &condition, const Operand &onTrue, const Operand &onFalse) {
  Call call(condition, onTrue.caller);
  const bool areNumbers =
      std::holds_alternative<double>(onTrue.value) && std::holds_alternative<double>(onFalse.value);
  const DType type = areNumbers ? DType::Float32 : leaderOf(onTrue, onFalse).type();
  const auto operands = broadcastTogether(
      call, {condition, valueOf(call, onTrue, type), valueOf(call, onFalse, type)}, onTrue.caller);
  return call.infer<train::SelectOp>(operands[0], operands[1], operands[2]);
}

Value cast(const Value &input, DType type, Caller caller) {
  Call call(input, caller);
  return call.add<train::CastOp>(call.tensorType(input.shape(), type), call.use(input));
}

} // namespace dtc
