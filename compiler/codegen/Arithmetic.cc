// No op here carries a fast-math flag. A value's bits must not depend on what it was fused with.

#include "compiler/codegen/Arithmetic.h"

#include "runtime/format/Random.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;
using namespace dtc::train;

namespace dtc::compiler {

using Emitter = ImplicitLocOpBuilder;

Type withElement(Type like, Type element) {
  auto lanes = dyn_cast<VectorType>(like);
  return lanes ? lanes.clone(element) : element;
}

static bool isLowFloat(Type element) { return isa<BFloat16Type, Float16Type>(element); }

Type heldAs(Type element) {
  return isLowFloat(element) ? IntegerType::get(element.getContext(), 16) : element;
}

Value emitConstant(Emitter &b, TypedAttr element) {
  if (isLowFloat(element.getType()))
    element =
        b.getIntegerAttr(b.getI16Type(), cast<FloatAttr>(element).getValue().bitcastToAPInt());
  return b.create<arith::ConstantOp>(element);
}

static Value constantLike(Emitter &b, Type type, TypedAttr element) {
  auto lanes = dyn_cast<VectorType>(type);
  return b.create<arith::ConstantOp>(
      lanes ? cast<TypedAttr>(DenseElementsAttr::get(lanes, Attribute(element))) : element);
}

Value integerLike(Emitter &b, Type type, int64_t value) {
  return constantLike(b, type, b.getIntegerAttr(getElementTypeOrSelf(type), value));
}

static Value floatLike(Emitter &b, Type type, double value) {
  return constantLike(b, type, b.getFloatAttr(getElementTypeOrSelf(type), value));
}

static bool isFloat(Value value) { return isa<FloatType>(getElementTypeOrSelf(value)); }

template <typename OnFloats, typename OnIntegers>
static Value emitNumeric(Emitter &b, ValueRange operands) {
  if (isFloat(operands[0]))
    return b.create<OnFloats>(operands[0], operands[1]);
  return b.create<OnIntegers>(operands[0], operands[1]);
}

static Value emitCompare(Emitter &b, Predicate predicate, Value lhs, Value rhs) {
  using F = arith::CmpFPredicate;
  using I = arith::CmpIPredicate;
  // In the order of train::Predicate.
  constexpr std::array kOnFloats{F::OEQ, F::UNE, F::OLT, F::OLE, F::OGT, F::OGE};
  constexpr std::array kOnIntegers{I::eq, I::ne, I::slt, I::sle, I::sgt, I::sge};
  const auto index = static_cast<size_t>(predicate);
  if (isFloat(lhs))
    return b.create<arith::CmpFOp>(kOnFloats[index], lhs, rhs);
  return b.create<arith::CmpIOp>(kOnIntegers[index], lhs, rhs);
}

static Value emitCast(Emitter &b, Value value, Type to) {
  const Type from = getElementTypeOrSelf(value);
  const Type type = withElement(value.getType(), to);
  if (from == to)
    return value;
  if (to.isInteger(1))
    return emitCompare(b, Predicate::NotEqual, value,
                       constantLike(b, value.getType(), b.getZeroAttr(from)));
  if (from.isInteger(1))
    return isa<FloatType>(to) ? b.createOrFold<arith::UIToFPOp>(type, value)
                              : b.createOrFold<arith::ExtUIOp>(type, value);
  if (from.isInteger())
    return b.create<arith::SIToFPOp>(type, value);
  if (to.isInteger())
    return b.create<LLVM::CallIntrinsicOp>(type, b.getStringAttr("llvm.fptosi.sat"), value)
        .getResult(0);
  if (from.getIntOrFloatBitWidth() < to.getIntOrFloatBitWidth())
    return b.create<arith::ExtFOp>(type, value);
  return b.create<arith::TruncFOp>(type, value);
}

static Value shiftRight(Emitter &b, Value x, int64_t bits) {
  return b.create<arith::ShRUIOp>(x, integerLike(b, x.getType(), bits));
}

static Value reinterpret(Emitter &b, Value value, Type element) {
  return b.create<arith::BitcastOp>(withElement(value.getType(), element), value);
}

/// From the bits of a 16-bit float to fp32. A bf16 is the upper half of one.
static Value emitWiden(Emitter &b, Value bits, Type low) {
  if (low.isF16())
    return emitCast(b, reinterpret(b, bits, low), b.getF32Type());
  const Type wide = withElement(bits.getType(), b.getI32Type());
  const Value upper =
      b.create<arith::ShLIOp>(b.create<arith::ExtUIOp>(wide, bits), integerLike(b, wide, 16));
  return reinterpret(b, upper, b.getF32Type());
}

/// From fp32 to the bits of the nearest 16-bit float, with ties to even. For bf16, LLVM would call
/// a library, or use an instruction that flushes denormals.
static Value emitRound(Emitter &b, Value value, Type low) {
  if (low.isF16())
    return reinterpret(b, emitCast(b, value, low), b.getI16Type());
  const Value bits = reinterpret(b, value, b.getI32Type());
  const auto number = [&](int64_t x) { return integerLike(b, bits.getType(), x); };
  const Value odd = b.create<arith::AndIOp>(shiftRight(b, bits, 16), number(1));
  const Value rounded = b.create<arith::AddIOp>(bits, b.create<arith::AddIOp>(odd, number(0x7fff)));
  // The carry could turn a NaN into infinity or zero.
  const Value isNan = b.create<arith::CmpFOp>(arith::CmpFPredicate::UNO, value, value);
  const Value kept = b.create<arith::SelectOp>(isNan, number(0x7fc00000), rounded);
  return b.create<arith::TruncIOp>(withElement(bits.getType(), b.getI16Type()),
                                   shiftRight(b, kept, 16));
}

/// 16-bit floats go by way of fp32.
static Value emitCast(Emitter &b, CastOp cast, Value value) {
  const Type from = cast.getInput().getType().getElementType();
  const Type to = cast.getType().getElementType();
  if (isLowFloat(from))
    value = emitWiden(b, value, from);
  return isLowFloat(to) ? emitRound(b, emitCast(b, value, b.getF32Type()), to)
                        : emitCast(b, value, to);
}

/// The same angle in [-pi, pi]. MLIR's sine and cosine lose digits as their argument grows, and
/// rotary angles reach the thousands.
static Value reduceAngle(Emitter &b, Value angle) {
  const Value wide = emitCast(b, angle, b.getF64Type());
  const auto times = [&](Value value, double factor) -> Value {
    return b.create<arith::MulFOp>(value, floatLike(b, wide.getType(), factor));
  };
  const Value turns = b.create<math::RoundEvenOp>(times(wide, std::numbers::inv_pi / 2));
  return emitCast(b, b.create<arith::SubFOp>(wide, times(turns, 2 * std::numbers::pi)),
                  getElementTypeOrSelf(angle));
}

static Value xorShift(Emitter &b, Value x, int64_t bits) {
  return b.create<arith::XOrIOp>(x, shiftRight(b, x, bits));
}

template <typename Unsigned>
static Value multiply(Emitter &b, Value x, Unsigned factor) {
  return b.create<arith::MulIOp>(
      x, integerLike(b, x.getType(), static_cast<std::make_signed_t<Unsigned>>(factor)));
}

static Value emitDeriveKey(Emitter &b, Value key, Value number) {
  const Value position = b.create<arith::AddIOp>(number, integerLike(b, number.getType(), 1));
  Value x = b.create<arith::AddIOp>(key, multiply(b, position, random::kGolden));
  x = multiply(b, xorShift(b, x, 30), random::kWideMultipliers[0]);
  x = multiply(b, xorShift(b, x, 27), random::kWideMultipliers[1]);
  return xorShift(b, x, 31);
}

static Value emitUniform(Emitter &b, Value lineKey, Value column) {
  const auto lowHalf = [&](Value wide) -> Value {
    return b.create<arith::TruncIOp>(withElement(wide.getType(), b.getI32Type()), wide);
  };
  Value x = b.create<arith::AddIOp>(lowHalf(column), lowHalf(lineKey));
  x = multiply(b, xorShift(b, x, 17), random::kNarrowMultipliers[0]);
  x = b.create<arith::XOrIOp>(x, lowHalf(shiftRight(b, lineKey, 32)));
  x = multiply(b, xorShift(b, x, 11), random::kNarrowMultipliers[1]);
  x = multiply(b, xorShift(b, x, 15), random::kNarrowMultipliers[2]);
  const Value whole = emitCast(b, shiftRight(b, x, 8), b.getF32Type());
  return b.create<arith::MulFOp>(whole, floatLike(b, whole.getType(), 0x1p-24));
}

Value emitPointwise(Emitter &b, Operation *op, ValueRange operands) {
  const Value x = operands.front();
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](AddOp) { return emitNumeric<arith::AddFOp, arith::AddIOp>(b, operands); })
      .Case([&](SubOp) { return emitNumeric<arith::SubFOp, arith::SubIOp>(b, operands); })
      .Case([&](MulOp) { return emitNumeric<arith::MulFOp, arith::MulIOp>(b, operands); })
      .Case([&](MaxOp) { return emitNumeric<arith::MaximumFOp, arith::MaxSIOp>(b, operands); })
      .Case([&](MinOp) { return emitNumeric<arith::MinimumFOp, arith::MinSIOp>(b, operands); })
      .Case([&](DivOp) { return b.create<arith::DivFOp>(x, operands[1]); })
      .Case([&](AndOp) { return b.create<arith::AndIOp>(x, operands[1]); })
      .Case([&](OrOp) { return b.create<arith::OrIOp>(x, operands[1]); })
      .Case([&](NotOp) { return b.create<arith::XOrIOp>(x, integerLike(b, x.getType(), 1)); })
      .Case([&](DeriveKeyOp) { return emitDeriveKey(b, x, operands[1]); })
      .Case([&](UniformOp) { return emitUniform(b, x, operands[1]); })
      .Case([&](NegOp) { return b.create<arith::NegFOp>(x); })
      .Case([&](AbsOp) { return b.create<math::AbsFOp>(x); })
      .Case([&](ExpOp) { return b.create<math::ExpOp>(x); })
      .Case([&](LogOp) { return b.create<math::LogOp>(x); })
      .Case([&](SqrtOp) { return b.create<math::SqrtOp>(x); })
      .Case([&](TanhOp) { return b.create<math::TanhOp>(x); })
      .Case([&](ErfOp) { return b.create<math::ErfOp>(x); })
      .Case([&](SinOp) { return b.create<math::SinOp>(reduceAngle(b, x)); })
      .Case([&](CosOp) { return b.create<math::CosOp>(reduceAngle(b, x)); })
      .Case(
          [&](CompareOp compare) { return emitCompare(b, compare.getPredicate(), x, operands[1]); })
      .Case([&](SelectOp) { return b.create<arith::SelectOp>(x, operands[1], operands[2]); })
      .Case([&](CastOp cast) { return emitCast(b, cast, x); });
}

Value emitIdentity(Emitter &b, Reduction kind, Type type) {
  return floatLike(b, type, kind == Reduction::Sum ? 0 : -std::numeric_limits<double>::infinity());
}

Value emitCombine(Emitter &b, Reduction kind, Value lhs, Value rhs) {
  if (kind == Reduction::Sum)
    return b.create<arith::AddFOp>(lhs, rhs);
  return b.create<arith::MaximumFOp>(lhs, rhs);
}

} // namespace dtc::compiler
