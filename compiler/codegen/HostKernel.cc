#include "compiler/codegen/HostKernel.h"

#include "compiler/codegen/Arithmetic.h"
#include "compiler/codegen/HostBuilder.h"
#include "compiler/codegen/LineValues.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc::compiler {
namespace {

using Values = HostBuilder::Values;
using Partial = KernelPlan::Partial;

/// A host function under construction, with its arguments unpacked.
struct Frame {
  explicit Frame(const KernelPlan &plan) : plan(plan), b(plan.kernel->getLoc()) {
    const Type pointer = b.pointerType();
    function = b.create<func::FuncOp>(
        "kernel", b.getFunctionType({pointer, pointer, b.getI64Type(), b.getI64Type()}, {}));
    Block *entry = function->addEntryBlock();
    b.setInsertionPointToStart(entry);
    b.setInsertionPoint(b.create<func::ReturnOp>());
    for (const int64_t view : llvm::seq(std::ssize(plan.strides) + (plan.partials.empty() ? 0 : 1)))
      pointers.push_back(b.load(b.advance(entry->getArgument(0), pointer, b.index(view)), pointer));
    slot = entry->getArgument(1);
    begin = entry->getArgument(2);
    end = entry->getArgument(3);
  }

  /// A task's share of a partial.
  Strided shareOf(const Partial &partial, Value task) {
    const Value bytes = b.add(b.times(task, plan.recordBytes), b.index(partial.recordOffset));
    return {b.advance(pointers.back(), b.getI8Type(), bytes), partial.element()};
  }

  template <typename Body>
  void forEachChunkOfLine(Body body) {
    b.forChunks(b.index(0), b.index(plan.sizes.back()), {}, [&](Chunk chunk, ValueRange) {
      body(chunk);
      return Values();
    });
  }

  const KernelPlan &plan;
  HostBuilder b;
  OwningOpRef<func::FuncOp> function;
  Values pointers;
  Value slot;
  Value begin;
  Value end;
};

/// Computes one line, or one task's stretch of a domain that has a single axis.
class LineEmitter final : LineValues {
public:
  LineEmitter(Frame &frame, Value line, ArrayRef<Strided> shares)
      : LineValues(frame.plan, frame.b, line), frame(frame), b(frame.b), shares(shares) {}

  void emit() {
    for (const SmallVector<ReduceOp> &reduces : plan.stages)
      emitStage(reduces, &reduces == &plan.stages.back());
    for (const Store &store : scalarResults())
      b.store(store.destination.pointer, store.value);
    for (auto [partial, share] : llvm::zip(plan.partials, shares))
      if (!partial.isAcrossLines())
        b.store(share.pointer, emitCombine(b, partial.kind(), b.load(share.pointer, share.element),
                                           scalar(partial.result())));
  }

private:
  void emitStage(ArrayRef<ReduceOp> reduces, bool isLast) {
    const Value from = plan.hasLines() ? b.index(0) : frame.begin;
    const Value to = plan.hasLines() ? b.index(plan.sizes.back()) : frame.end;
    const Values identities = llvm::map_to_vector(reduces, [&](ReduceOp reduce) {
      return emitIdentity(b, reduce.getKind(), b.lanesOf(elementOf(reduce)));
    });
    enterLoop();
    const Values totals = b.forChunks(from, to, identities, [&](Chunk current, ValueRange carried) {
      chunk = current;
      forgetChunk();
      Values next;
      for (auto [reduce, sum] : llvm::zip(llvm::to_vector(reduces), carried)) {
        const Value combined = emitCombine(b, reduce.getKind(), sum, vector(reduce.getInput()));
        next.push_back(chunk.mask ? b.create<arith::SelectOp>(chunk.mask, combined, sum)
                                  : combined);
      }
      if (isLast)
        storeChunk();
      return next;
    });
    leaveLoop();
    for (auto [reduce, lanes] : llvm::zip(llvm::to_vector(reduces), totals))
      define(reduce, combineLanes(reduce.getKind(), lanes));
  }

  Value combineLanes(Reduction kind, Value lanes) {
    for (int64_t half = kLanes / 2; half > 0; half /= 2) {
      const Value low = b.create<vector::ShuffleOp>(lanes, lanes, axisRange(0, half));
      const Value high = b.create<vector::ShuffleOp>(lanes, lanes, axisRange(half, 2 * half));
      lanes = emitCombine(b, kind, low, high);
    }
    return b.create<vector::ExtractOp>(lanes, 0);
  }

  void storeChunk() {
    SmallVector<std::pair<Strided, Value>> stores;
    for (const Store &store : vectorResults())
      stores.emplace_back(store.destination, store.value);
    for (auto [partial, share] : llvm::zip(plan.partials, shares))
      if (ReduceOp reduce = partial.reduce; partial.isAcrossLines())
        stores.emplace_back(share, emitCombine(b, reduce.getKind(), b.load(share, chunk),
                                               vector(reduce.getInput())));
    for (const auto &[destination, lanes] : stores)
      b.store(destination, chunk, lanes);
  }

  Value pointerTo(size_t view) override { return frame.pointers[view]; }
  Value slotField(int64_t index) override {
    return b.load(b.advance(frame.slot, b.getI64Type(), b.index(index)), b.getI64Type());
  }
  Value columns() override { return b.ascending(chunk.begin); }
  Value loadChunk(size_t, const Strided &source) override { return b.load(source, chunk); }

  Frame &frame;
  HostBuilder &b;
  ArrayRef<Strided> shares;
  /// While a stage is being emitted.
  Chunk chunk;
};

} // namespace

OwningOpRef<func::FuncOp> emitHostTask(const KernelPlan &plan) {
  Frame frame(plan);
  HostBuilder &b = frame.b;
  SmallVector<Strided> shares;
  for (const Partial &partial : plan.partials) {
    const Strided share =
        shares.emplace_back(frame.shareOf(partial, b.quotient(frame.begin, plan.grain)));
    const Value identity = emitIdentity(b, partial.kind(), share.element);
    if (partial.isAcrossLines())
      frame.forEachChunkOfLine([&](Chunk chunk) { b.store(share, chunk, b.splat(identity)); });
    else
      b.store(share.pointer, identity);
  }

  if (plan.hasLines()) {
    b.forRange(frame.begin, frame.end, 1, {}, [&](Value line, ValueRange) {
      LineEmitter(frame, line, shares).emit();
      return Values();
    });
  } else {
    LineEmitter(frame, Value(), shares).emit();
  }
  return std::move(frame.function);
}

OwningOpRef<func::FuncOp> emitHostFinish(const KernelPlan &plan) {
  Frame frame(plan);
  HostBuilder &b = frame.b;
  const Value tasks = b.quotient(b.add(frame.end, b.index(plan.grain - 1)), plan.grain);
  for (const Partial &partial : plan.partials) {
    ReduceOp reduce = partial.reduce;
    const Type element = elementOf(reduce);
    const auto combineShares = [&](Type type, function_ref<Value(const Strided &)> load) {
      return b
          .forRange(b.index(0), tasks, 1, emitIdentity(b, reduce.getKind(), type),
                    [&](Value task, ValueRange sum) {
                      return Values{emitCombine(b, reduce.getKind(), sum.front(),
                                                load(frame.shareOf(partial, task)))};
                    })
          .front();
    };
    const Value result = frame.pointers[partial.view];
    if (!partial.isAcrossLines()) {
      b.store(result, combineShares(element, [&](const Strided &share) {
                return b.load(share.pointer, element);
              }));
      continue;
    }
    frame.forEachChunkOfLine([&](Chunk chunk) {
      b.store({result, element, plan.strides[partial.view].back()}, chunk,
              combineShares(b.lanesOf(element),
                            [&](const Strided &share) { return b.load(share, chunk); }));
    });
  }
  return std::move(frame.function);
}

} // namespace dtc::compiler
