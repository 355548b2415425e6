#include "compiler/codegen/HostBuilder.h"

#include "compiler/codegen/Arithmetic.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace dtc::compiler {

/// An i1 is kept as a byte.
static Type storedAs(Type element) {
  return element.isInteger(1) ? IntegerType::get(element.getContext(), 8) : heldAs(element);
}

static unsigned alignmentOf(Type element) {
  return static_cast<unsigned>(train::byteWidth(element));
}

Value HostBuilder::index(int64_t value) { return integerLike(*this, getI64Type(), value); }
Value HostBuilder::add(Value lhs, Value rhs) { return createOrFold<arith::AddIOp>(lhs, rhs); }

Value HostBuilder::times(Value value, int64_t factor) {
  return createOrFold<arith::MulIOp>(value, integerLike(*this, value.getType(), factor));
}

Value HostBuilder::quotient(Value value, int64_t divisor) {
  return createOrFold<arith::DivUIOp>(value, index(divisor));
}

Value HostBuilder::remainder(Value value, int64_t divisor) {
  return createOrFold<arith::RemUIOp>(value, index(divisor));
}

Value HostBuilder::splat(Value scalar) {
  return createOrFold<vector::BroadcastOp>(lanesOf(scalar.getType()), scalar);
}

Value HostBuilder::ascending(Value first) {
  const auto steps = llvm::map_to_vector(llvm::seq(kLanes), [&](int64_t lane) -> Attribute {
    return getIntegerAttr(first.getType(), lane);
  });
  return add(splat(first),
             create<arith::ConstantOp>(DenseElementsAttr::get(lanesOf(first.getType()), steps)));
}

Type HostBuilder::pointerType() { return getType<LLVM::LLVMPointerType>(); }

Value HostBuilder::advance(Value pointer, Type element, Value count) {
  return create<LLVM::GEPOp>(withElement(count.getType(), pointerType()), storedAs(element),
                             pointer, count);
}

Value HostBuilder::toMemory(Value value) {
  if (!getElementTypeOrSelf(value).isInteger(1))
    return value;
  return create<arith::ExtUIOp>(withElement(value.getType(), getI8Type()), value);
}

Value HostBuilder::fromMemory(Value value, Type element) {
  if (!element.isInteger(1))
    return value;
  return create<arith::TruncIOp>(withElement(value.getType(), element), value);
}

Value HostBuilder::load(Value pointer, Type element) {
  return fromMemory(create<LLVM::LoadOp>(storedAs(element), pointer), element);
}

void HostBuilder::store(Value pointer, Value scalar) {
  create<LLVM::StoreOp>(toMemory(scalar), pointer);
}

Value HostBuilder::lanePointers(const Strided &line, Chunk chunk) {
  return advance(line.pointer, line.element, times(ascending(chunk.begin), line.stride));
}

Value HostBuilder::maskOf(Chunk chunk) {
  return chunk.mask ? chunk.mask : integerLike(*this, lanesOf(getI1Type()), 1);
}

Value HostBuilder::load(const Strided &line, Chunk chunk) {
  const VectorType type = lanesOf(storedAs(line.element));
  const unsigned alignment = alignmentOf(line.element);
  // Unused lanes hold zeros, since stray denormals would be slow.
  const auto zeros = [&]() -> Value { return create<arith::ConstantOp>(getZeroAttr(type)); };
  Value lanes;
  if (line.stride != 1)
    lanes = create<LLVM::masked_gather>(type, lanePointers(line, chunk), maskOf(chunk), zeros(),
                                        alignment);
  else if (const Value first = advance(line.pointer, line.element, chunk.begin); chunk.mask)
    lanes = create<LLVM::MaskedLoadOp>(type, first, chunk.mask, zeros(), alignment, false);
  else
    lanes = create<LLVM::LoadOp>(type, first, alignment);
  return fromMemory(lanes, line.element);
}

void HostBuilder::store(const Strided &line, Chunk chunk, Value lanes) {
  lanes = toMemory(lanes);
  const unsigned alignment = alignmentOf(line.element);
  if (line.stride != 1)
    create<LLVM::masked_scatter>(lanes, lanePointers(line, chunk), maskOf(chunk), alignment);
  else if (const Value first = advance(line.pointer, line.element, chunk.begin); chunk.mask)
    create<LLVM::MaskedStoreOp>(lanes, first, chunk.mask, alignment);
  else
    create<LLVM::StoreOp>(lanes, first, alignment);
}

HostBuilder::Values HostBuilder::forRange(Value begin, Value end, int64_t step, ValueRange carried,
                                          function_ref<Values(Value, ValueRange)> body) {
  auto loop = create<scf::ForOp>(begin, end, index(step), carried,
                                 [](OpBuilder &, Location, Value, ValueRange) {});
  const InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  create<scf::YieldOp>(body(loop.getInductionVar(), loop.getRegionIterArgs()));
  return loop.getResults();
}

HostBuilder::Values HostBuilder::forChunks(Value begin, Value end, ValueRange carried,
                                           function_ref<Values(Chunk, ValueRange)> body) {
  const Value rest = remainder(createOrFold<arith::SubIOp>(end, begin), kLanes);
  const Value tail = createOrFold<arith::SubIOp>(end, rest);
  Values values(carried);
  if (!matchPattern(tail, m_Zero()))
    values = forRange(begin, tail, kLanes, values,
                      [&](Value first, ValueRange inner) { return body({.begin = first}, inner); });
  if (matchPattern(rest, m_Zero()))
    return values;
  const Value count = createOrFold<arith::TruncIOp>(getI32Type(), rest);
  const Value mask = createOrFold<arith::CmpIOp>(
      arith::CmpIPredicate::slt, ascending(integerLike(*this, getI32Type(), 0)), splat(count));
  // This loop turns once or not at all.
  return forRange(tail, end, kLanes, values, [&](Value first, ValueRange inner) {
    return body({.begin = first, .mask = mask}, inner);
  });
}

} // namespace dtc::compiler
