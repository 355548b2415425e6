#include "compiler/codegen/HostKernel.h"

#include "compiler/codegen/Arithmetic.h"
#include "compiler/codegen/HostBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc::compiler {
namespace {

using Values = HostBuilder::Values;
using Partial = KernelPlan::Partial;

Type elementOf(Value value) { return typeOf(value).getElementType(); }
bool isAcrossLines(const Partial &partial) { return rankOf(ReduceOp(partial.reduce)) > 0; }

/// A host function under construction, with its arguments unpacked.
struct Frame {
  explicit Frame(const KernelPlan &plan)
      : plan(plan), b(plan.kernel->getLoc(), plan.kernel->getContext()) {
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
    return {b.advance(pointers.back(), b.getI8Type(), bytes), elementOf(ReduceOp(partial.reduce))};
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
class LineEmitter {
public:
  LineEmitter(Frame &frame, Value line, ArrayRef<Strided> shares)
      : frame(frame), plan(frame.plan), kernel(plan.kernel), b(frame.b), line(line),
        shares(shares) {}

  void emit() {
    findCoordinates();
    for (const SmallVector<ReduceOp> &reduces : plan.stages)
      emitStage(reduces, &reduces == &plan.stages.back());

    // All loads come before any store, since a result may overwrite an argument.
    SmallVector<std::pair<Value, Value>> stores;
    for (auto [view, result] : llvm::enumerate(kernel.getYieldedValues()))
      if (!plan.isWhole(result) && !isPartial(result))
        stores.emplace_back(startOf(kernel.getNumArguments() + view, result), scalar(result));
    for (auto [pointer, value] : stores)
      b.store(pointer, value);

    for (auto [partial, share] : llvm::zip(plan.partials, shares))
      if (ReduceOp reduce = partial.reduce; !isAcrossLines(partial))
        b.store(share.pointer, emitCombine(b, reduce.getKind(),
                                           b.load(share.pointer, share.element), scalar(reduce)));
  }

private:
  bool isPartial(Value value) const {
    return llvm::is_contained(
        llvm::map_range(plan.partials,
                        [](const Partial &partial) -> Operation * { return partial.reduce; }),
        value.getDefiningOp());
  }

  void findCoordinates() {
    if (!plan.hasLines())
      return;
    coordinates.resize(plan.sizes.size() - 1);
    Value rest = line;
    for (size_t axis = coordinates.size() - 1; axis > 0; --axis) {
      coordinates[axis] = b.remainder(rest, plan.sizes[axis]);
      rest = b.quotient(rest, plan.sizes[axis]);
    }
    coordinates[0] = rest;
  }

  /// Where this line starts in a view.
  Value startOf(size_t view, Value tensor) {
    Value offset = b.index(0);
    for (auto [coordinate, stride] : llvm::zip(coordinates, plan.strides[view]))
      offset = b.add(offset, b.times(coordinate, stride));
    return b.advance(frame.pointers[view], elementOf(tensor), offset);
  }

  /// Emits code that is the same all along the line ahead of the stage's loops.
  template <typename Make>
  auto hoisted(Make make) {
    const OpBuilder::InsertionGuard guard(b);
    if (stageStart)
      b.setInsertionPoint(stageStart);
    return make();
  }

  Strided lineOf(size_t view, Value tensor) {
    return {hoisted([&] { return startOf(view, tensor); }), elementOf(tensor),
            plan.strides[view].back()};
  }

  void emitStage(ArrayRef<ReduceOp> reduces, bool isLast) {
    const Value from = plan.hasLines() ? b.index(0) : frame.begin;
    const Value to = plan.hasLines() ? b.index(plan.sizes.back()) : frame.end;
    const Values identities = llvm::map_to_vector(reduces, [&](ReduceOp reduce) {
      return emitIdentity(b, reduce.getKind(), HostBuilder::lanesOf(elementOf(reduce)));
    });
    stageStart = b.index(0).getDefiningOp();
    const Values totals = b.forChunks(from, to, identities, [&](Chunk current, ValueRange carried) {
      chunk = current;
      vectors.clear();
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
    stageStart = nullptr;
    for (auto [reduce, lanes] : llvm::zip(llvm::to_vector(reduces), totals))
      scalars[reduce] = combineLanes(reduce.getKind(), lanes);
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
    for (auto [view, result] : llvm::enumerate(kernel.getYieldedValues()))
      if (plan.isWhole(result))
        stores.emplace_back(lineOf(kernel.getNumArguments() + view, result), vector(result));
    for (auto [partial, share] : llvm::zip(plan.partials, shares))
      if (ReduceOp reduce = partial.reduce; isAcrossLines(partial))
        stores.emplace_back(share, emitCombine(b, reduce.getKind(), b.load(share, chunk),
                                               vector(reduce.getInput())));
    for (const auto &[destination, lanes] : stores)
      b.store(destination, chunk, lanes);
  }

  Value slotField(int64_t field) {
    return b.load(b.advance(frame.slot, b.getI64Type(), b.index(field)), b.getI64Type());
  }
  Value rows() { return slotField(0); }
  Value countedFrom(IotaOp iota, Value index) {
    return iota.getInBatch() ? b.add(hoisted([&] { return slotField(1); }), index) : index;
  }

  /// A value that has one number for this line.
  Value scalar(Value value) {
    if (!scalars.contains(value)) {
      const Value computed = hoisted([&] { return computeScalar(value); });
      scalars[value] = computed;
    }
    return scalars.at(value);
  }

  Value computeScalar(Value value) {
    if (auto argument = dyn_cast<BlockArgument>(value))
      return b.load(startOf(argument.getArgNumber(), value), elementOf(value));
    return TypeSwitch<Operation *, Value>(value.getDefiningOp())
        .Case([&](ConstantOp) { return emitConstant(b, splatOf(value)); })
        .Case([&](BroadcastOp op) { return scalar(op.getInput()); })
        .Case([&](IotaOp op) { return countedFrom(op, coordinates[op.getAxis()]); })
        .Case([&](RowsOp) { return b.create<arith::SIToFPOp>(b.getF32Type(), rows()); })
        .Default([&](Operation *op) {
          return emitPointwise(
              b, op, llvm::map_to_vector(op->getOperands(), [&](Value x) { return scalar(x); }));
        });
  }

  /// The current chunk of a value that has the domain's shape.
  Value vector(Value value) {
    if (!vectors.contains(value)) {
      const Value computed = computeVector(value);
      vectors[value] = computed;
    }
    return vectors.at(value);
  }

  Value repeated(Value number) {
    return hoisted([&] { return b.splat(number); });
  }

  Value computeVector(Value value) {
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      const Strided source = lineOf(argument.getArgNumber(), value);
      return source.stride == 0 ? repeated(scalar(value)) : b.load(source, chunk);
    }
    return TypeSwitch<Operation *, Value>(value.getDefiningOp())
        .Case([&](BroadcastOp op) { return repeated(scalar(op.getInput())); })
        .Case([&](IotaOp op) {
          return op.getAxis() == rankOf(op) - 1 ? b.ascending(countedFrom(op, chunk.begin))
                                                : repeated(scalar(op));
        })
        .Case([&](EmbeddingOp op) { return lookUp(op); })
        .Default([&](Operation *op) {
          return emitPointwise(
              b, op, llvm::map_to_vector(op->getOperands(), [&](Value x) { return vector(x); }));
        });
  }

  /// An index out of range reads row 0, and adds NaN to it.
  Value lookUp(EmbeddingOp embedding) {
    const unsigned view = cast<BlockArgument>(embedding.getTable()).getArgNumber();
    const Type element = elementOf(embedding);
    const Value index = scalar(embedding.getIndices());
    const auto [row, poison] = hoisted([&] {
      const Value inRange = b.create<arith::CmpIOp>(arith::CmpIPredicate::ult, index,
                                                    b.index(shapeOf(embedding.getTable()).front()));
      const Value safe = b.create<arith::SelectOp>(inRange, index, b.index(0));
      const auto number = [&](double value) -> Value {
        return b.create<arith::ConstantOp>(b.getFloatAttr(element, value));
      };
      return std::pair(
          b.advance(frame.pointers[view], element, b.times(safe, plan.strides[view][0])),
          b.splat(b.create<arith::SelectOp>(inRange, number(-0.0), number(std::nan("")))));
    });
    return b.create<arith::AddFOp>(b.load({row, element, plan.strides[view][1]}, chunk), poison);
  }

  Frame &frame;
  const KernelPlan &plan;
  exec::KernelOp kernel;
  HostBuilder &b;
  Value line;
  ArrayRef<Strided> shares;
  Values coordinates;
  DenseMap<Value, Value> scalars;

  // While a stage is being emitted.
  Operation *stageStart = nullptr;
  Chunk chunk;
  DenseMap<Value, Value> vectors;
};

} // namespace

OwningOpRef<func::FuncOp> emitHostTask(const KernelPlan &plan) {
  Frame frame(plan);
  HostBuilder &b = frame.b;
  SmallVector<Strided> shares;
  for (const Partial &partial : plan.partials) {
    const Strided share =
        shares.emplace_back(frame.shareOf(partial, b.quotient(frame.begin, plan.grain)));
    const Value identity = emitIdentity(b, ReduceOp(partial.reduce).getKind(), share.element);
    if (isAcrossLines(partial))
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
    if (!isAcrossLines(partial)) {
      b.store(result, combineShares(element, [&](const Strided &share) {
                return b.load(share.pointer, element);
              }));
      continue;
    }
    frame.forEachChunkOfLine([&](Chunk chunk) {
      b.store({result, element, plan.strides[partial.view].back()}, chunk,
              combineShares(HostBuilder::lanesOf(element),
                            [&](const Strided &share) { return b.load(share, chunk); }));
    });
  }
  return std::move(frame.function);
}

} // namespace dtc::compiler
