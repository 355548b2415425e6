#include "compiler/codegen/gpu/GpuBuilder.h"

#include "compiler/codegen/Arithmetic.h"
#include "runtime/format/GpuAbi.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc::compiler {

constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kSharedSpace = 3;
constexpr StringLiteral kSharedName = "slots";
constexpr int64_t kSharedSlots = format::kGpuFinishThreads;
constexpr int64_t kWarp = format::kGpuWarpThreads;

void GpuBuilder::declareShared(ModuleOp module) {
  auto b = OpBuilder::atBlockBegin(module.getBody());
  b.create<LLVM::GlobalOp>(module.getLoc(), LLVM::LLVMArrayType::get(b.getI64Type(), kSharedSlots),
                           /*isConstant=*/false, LLVM::Linkage::Internal, kSharedName, Attribute(),
                           sizeof(int64_t), kSharedSpace);
}

Value GpuBuilder::callIntrinsic(StringRef name, Type result, ValueRange operands) {
  const StringAttr fullName = getStringAttr("llvm.nvvm." + name);
  if (result)
    return create<LLVM::CallIntrinsicOp>(result, fullName, operands).getResult(0);
  create<LLVM::CallIntrinsicOp>(fullName, operands);
  return {};
}

Value GpuBuilder::thread() {
  return create<arith::ExtUIOp>(getI64Type(),
                                callIntrinsic("read.ptx.sreg.tid.x", getI32Type(), {}));
}

Value GpuBuilder::block() {
  return create<arith::ExtUIOp>(getI64Type(),
                                callIntrinsic("read.ptx.sreg.ctaid.x", getI32Type(), {}));
}

void GpuBuilder::synchronize(int64_t teamSize) {
  if (teamSize > kWarp)
    callIntrinsic("barrier.cta.sync.aligned.all", {}, integerLike(*this, getI32Type(), 0));
  else if (teamSize > 1)
    callIntrinsic("bar.warp.sync", {}, integerLike(*this, getI32Type(), -1));
}

Value GpuBuilder::less(Value lhs, Value rhs) {
  return create<arith::CmpIOp>(arith::CmpIPredicate::slt, lhs, rhs);
}

Value GpuBuilder::minimum(Value lhs, Value rhs) { return create<arith::MinSIOp>(lhs, rhs); }
Value GpuBuilder::subtract(Value lhs, Value rhs) { return create<arith::SubIOp>(lhs, rhs); }

Value GpuBuilder::both(Value lhs, Value rhs) {
  if (lhs && rhs)
    return create<arith::AndIOp>(lhs, rhs);
  return lhs ? lhs : rhs;
}

Value GpuBuilder::choose(Value condition, Value ifTrue, Value otherwise) {
  return condition ? create<arith::SelectOp>(condition, ifTrue, otherwise) : ifTrue;
}

void GpuBuilder::when(Value condition, function_ref<void()> body) {
  if (!condition)
    return body();
  auto branch = create<scf::IfOp>(condition, /*withElseRegion=*/false);
  const InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  body();
}

Type GpuBuilder::globalPointerType() { return getType<LLVM::LLVMPointerType>(kGlobalSpace); }

Value GpuBuilder::toGlobalPointer(Value address) {
  return create<LLVM::IntToPtrOp>(globalPointerType(), address);
}

Value GpuBuilder::loadConstant(Value pointer, Value index) {
  auto word = create<LLVM::LoadOp>(getI64Type(), advance(pointer, getI64Type(), index),
                                   alignmentOf(getI64Type()));
  word.setInvariant(true);
  return word;
}

Value GpuBuilder::sharedSlot(Value index) {
  const Value slots =
      create<LLVM::AddressOfOp>(getType<LLVM::LLVMPointerType>(kSharedSpace), kSharedName);
  return advance(slots, getI64Type(), index);
}

KernelBuilder::Values GpuBuilder::unpack(Value vector) {
  return llvm::map_to_vector(
      llvm::seq(cast<VectorType>(vector.getType()).getNumElements()),
      [&](int64_t lane) -> Value { return create<vector::ExtractOp>(vector, lane); });
}

Value GpuBuilder::pack(ValueRange elements) {
  Value vector =
      create<LLVM::PoisonOp>(VectorType::get(std::ssize(elements), elements.front().getType()));
  for (auto [lane, element] : llvm::enumerate(elements))
    vector = create<vector::InsertOp>(element, vector, static_cast<int64_t>(lane));
  return vector;
}

SmallVector<GpuBuilder::Access> GpuBuilder::accessesOf(const Strided &line, int64_t alignment,
                                                       const Pack &pack, int64_t packSize) {
  const int64_t width = byteWidth(line.element);
  const int64_t count = line.stride == 1 ? std::clamp<int64_t>(alignment / width, 1, packSize) : 1;
  const Value start = advance(line.pointer, line.element, times(pack.column, line.stride));
  SmallVector<Access> accesses;
  for (int64_t first = 0; first < packSize; first += count)
    accesses.push_back({advance(start, line.element, index(first * line.stride)), count,
                        static_cast<unsigned>(count * width)});
  return accesses;
}

Value GpuBuilder::load(const Strided &line, int64_t alignment, ArrayRef<Pack> packs) {
  const Type stored = storedAs(line.element);
  const int64_t packSize = lanesOf(stored).getNumElements() / std::ssize(packs);
  Values elements;
  for (const Pack &pack : packs)
    for (const Access &access : accessesOf(line, alignment, pack, packSize))
      elements.append(unpack(create<LLVM::LoadOp>(VectorType::get(access.count, stored),
                                                  access.pointer, access.bytes)));
  return fromMemory(pack(elements), line.element);
}

void GpuBuilder::store(const Strided &line, int64_t alignment, ArrayRef<Pack> packs, Value vector) {
  const Values elements = unpack(toMemory(vector));
  ArrayRef<Value> rest = elements;
  for (const Pack &each : packs) {
    when(each.exists, [&] {
      for (const Access &access :
           accessesOf(line, alignment, each, std::ssize(elements) / std::ssize(packs))) {
        create<LLVM::StoreOp>(pack(rest.take_front(access.count)), access.pointer, access.bytes);
        rest = rest.drop_front(access.count);
      }
    });
  }
}

/// Gets the value of the lane whose number differs from this one's by those bits.
Value GpuBuilder::exchange(Value value, int64_t laneMask) {
  const auto word = [&](int64_t number) { return integerLike(*this, getI32Type(), number); };
  const auto words = VectorType::get(byteWidth(value.getType()) / 4, getI32Type());
  Values parts = unpack(create<LLVM::BitcastOp>(words, value));
  for (Value &part : parts)
    part = callIntrinsic("shfl.sync.bfly.i32", getI32Type(),
                         {word(-1), part, word(laneMask), word(kWarp - 1)});
  return create<LLVM::BitcastOp>(value.getType(), pack(parts));
}

KernelBuilder::Values GpuBuilder::reduceOverTeams(ArrayRef<Reduction> kinds, ValueRange values,
                                                  int64_t teamSize) {
  Values results(values);
  for (int64_t distance = 1; distance < std::min(teamSize, kWarp); distance *= 2)
    for (auto [kind, result] : llvm::zip(kinds, results))
      result = emitCombine(*this, kind, result, exchange(result, distance));
  constexpr size_t kAtOnce = kSharedSlots / (format::kGpuMaxThreads / kWarp);
  for (size_t first = 0; teamSize > kWarp && first < kinds.size(); first += kAtOnce)
    reduceOverWarps(kinds.drop_front(first).take_front(kAtOnce),
                    MutableArrayRef(results).drop_front(first).take_front(kAtOnce), teamSize);
  return results;
}

void GpuBuilder::reduceOverWarps(ArrayRef<Reduction> kinds, MutableArrayRef<Value> values,
                                 int64_t teamSize) {
  const auto slotOf = [&](Value warp, size_t value) {
    return sharedSlot(add(times(warp, std::ssize(values)), index(static_cast<int64_t>(value))));
  };
  when(less(remainder(thread(), kWarp), index(1)), [&] {
    for (auto [number, value] : llvm::enumerate(values))
      store(slotOf(quotient(thread(), kWarp), number), value);
  });
  synchronize(teamSize);
  const Value firstWarp = times(quotient(thread(), teamSize), teamSize / kWarp);
  for (auto [number, kind, value] : llvm::enumerate(kinds, values)) {
    for (const int64_t warp : llvm::seq(teamSize / kWarp)) {
      const Value share = load(slotOf(add(firstWarp, index(warp)), number), value.getType());
      value = warp == 0 ? share : emitCombine(*this, kind, value, share);
    }
  }
  synchronize(teamSize);
}

} // namespace dtc::compiler
