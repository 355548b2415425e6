#include "compiler/codegen/KernelBuilder.h"

#include "compiler/codegen/Arithmetic.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace dtc::compiler {

Type KernelBuilder::storedAs(Type element) {
  return element.isInteger(1) ? IntegerType::get(element.getContext(), 8) : heldAs(element);
}

/// Left to itself, MLIR would promise only four bytes for an i64.
unsigned KernelBuilder::alignmentOf(Type element) {
  return element.isIntOrFloat() ? llvm::divideCeil(element.getIntOrFloatBitWidth(), 8)
                                : sizeof(void *);
}

Value KernelBuilder::index(int64_t value) { return integerLike(*this, getI64Type(), value); }
Value KernelBuilder::add(Value lhs, Value rhs) { return createOrFold<arith::AddIOp>(lhs, rhs); }

Value KernelBuilder::times(Value value, int64_t factor) {
  return createOrFold<arith::MulIOp>(value, integerLike(*this, value.getType(), factor));
}

Value KernelBuilder::quotient(Value value, int64_t divisor) {
  return createOrFold<arith::DivUIOp>(value, index(divisor));
}

Value KernelBuilder::remainder(Value value, int64_t divisor) {
  return createOrFold<arith::RemUIOp>(value, index(divisor));
}

Value KernelBuilder::splat(Value scalar) {
  return createOrFold<vector::BroadcastOp>(lanesOf(scalar.getType()), scalar);
}

Value KernelBuilder::advance(Value pointer, Type element, Value count) {
  return create<LLVM::GEPOp>(withElement(count.getType(), pointer.getType()), storedAs(element),
                             pointer, count);
}

Value KernelBuilder::toMemory(Value value) {
  if (!getElementTypeOrSelf(value).isInteger(1))
    return value;
  return create<arith::ExtUIOp>(withElement(value.getType(), getI8Type()), value);
}

Value KernelBuilder::fromMemory(Value value, Type element) {
  if (!element.isInteger(1))
    return value;
  return create<arith::TruncIOp>(withElement(value.getType(), element), value);
}

Value KernelBuilder::load(Value pointer, Type element) {
  return fromMemory(create<LLVM::LoadOp>(storedAs(element), pointer, alignmentOf(element)),
                    element);
}

void KernelBuilder::store(Value pointer, Value scalar) {
  create<LLVM::StoreOp>(toMemory(scalar), pointer, alignmentOf(scalar.getType()));
}

KernelBuilder::Values KernelBuilder::forRange(Value begin, Value end, int64_t step,
                                              ValueRange carried,
                                              function_ref<Values(Value, ValueRange)> body) {
  auto loop = create<scf::ForOp>(begin, end, index(step), carried,
                                 [](OpBuilder &, Location, Value, ValueRange) {});
  const InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  create<scf::YieldOp>(body(loop.getInductionVar(), loop.getRegionIterArgs()));
  return loop.getResults();
}

} // namespace dtc::compiler
