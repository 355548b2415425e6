#include "passes/precision/Casts.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

FailureOr<Type> parseLowType(Location location, StringRef name) {
  if (name == "bfloat16")
    return Type(BFloat16Type::get(location.getContext()));
  if (name == "float16")
    return Type(Float16Type::get(location.getContext()));
  return emitError(location) << "amp's dtype is bfloat16 or float16, not '" << name << "'";
}

bool isLow(Value value) {
  auto tensor = dyn_cast<RankedTensorType>(value.getType());
  return tensor && isa<BFloat16Type, Float16Type>(tensor.getElementType());
}

static bool isFloat32(Value value) { return typeOf(value).getElementType().isF32(); }

bool isWidening(Operation *op) {
  return isa_and_nonnull<CastOp>(op) && isLow(op->getOperand(0)) && isFloat32(op->getResult(0));
}

bool isNarrowing(Operation *op) {
  return isa_and_nonnull<CastOp>(op) && isFloat32(op->getOperand(0)) && isLow(op->getResult(0));
}

bool isCheapCast(Operation *op) {
  return isWidening(op) || (isNarrowing(op) && op->getOperand(0).getDefiningOp<ReadOp>());
}

Term convert(Term value, Type element) {
  if (value.element() == element)
    return value;
  if (auto number = dyn_cast_or_null<FloatAttr>(splatOf(value)))
    return value.builder().filled(number.getValueAsDouble(), value.type().clone(element));
  Operation *definition = Value(value).getDefiningOp();
  if (isWidening(definition) && typeOf(definition->getOperand(0)).getElementType() == element)
    return value.with(definition->getOperand(0));
  return value.cast(element);
}

Value remakeOn(OpBuilder &builder, Operation *op, ValueRange operands) {
  Operation *copy = builder.clone(*op);
  copy->removeAttr(kNameAttr);
  copy->setOperands(operands);
  Value result = copy->getResult(0);
  result.setType(typeOf(result).clone(typeOf(operands.front()).getElementType()));
  return result;
}

} // namespace dtc
