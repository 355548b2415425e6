#include "compiler/codegen/HostBuilder.h"

#include "compiler/codegen/Arithmetic.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace dtc::compiler {

Value HostBuilder::ascending(Value first) {
  const auto steps = llvm::map_to_vector(llvm::seq(kLanes), [&](int64_t lane) -> Attribute {
    return getIntegerAttr(first.getType(), lane);
  });
  return add(splat(first),
             create<arith::ConstantOp>(DenseElementsAttr::get(lanesOf(first.getType()), steps)));
}

Type HostBuilder::pointerType() { return getType<LLVM::LLVMPointerType>(); }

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
