// A block's threads all reach each shuffle and barrier. One that has no element or no line of its
// own works on another's, and discards what it finds.

#include "compiler/codegen/gpu/GpuKernel.h"

#include "compiler/codegen/Arithmetic.h"
#include "compiler/codegen/LineValues.h"
#include "compiler/codegen/gpu/GpuBuilder.h"
#include "runtime/format/GpuAbi.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <numeric>

using namespace mlir;
using namespace dtc::train;

namespace dtc::compiler {
namespace {

using Values = KernelBuilder::Values;
using Partial = KernelPlan::Partial;

template <size_t Bytes>
constexpr int64_t kWords = Bytes / sizeof(int64_t);

/// A kernel under construction, whose block has found its launch in the table.
class Frame {
public:
  Frame(const KernelPlan &plan, const GpuSchedule &schedule)
      : plan(plan), schedule(schedule), b(plan.kernel->getLoc(), schedule.lanes()) {
    const Type type =
        LLVM::LLVMArrayType::get(b.getI64Type(), kWords<sizeof(format::GpuParameter)>);
    function = b.create<func::FuncOp>("kernel", b.getFunctionType(type, {}));
    b.setInsertionPointToStart(function->addEntryBlock());
    b.setInsertionPoint(b.create<func::ReturnOp>());
    row = findRow();
    block = b.subtract(b.block(), rowField(kWords<offsetof(format::GpuRow, firstBlock)>));
    units = rowField(kWords<offsetof(format::GpuRow, units)>);
    if (plan.perRow)
      units = b.create<arith::MulIOp>(units, slotField(0));
  }

  Value slotField(int64_t index) {
    return parameter(kWords<offsetof(format::GpuParameter, slot)> + index);
  }
  /// Loaded at each use, since a kernel may have more of them than a thread has registers.
  Value pointerTo(size_t view) {
    return b.toGlobalPointer(rowField(kWords<sizeof(format::GpuRow)> + static_cast<int64_t>(view)));
  }
  /// A task's share of a partial.
  Strided shareOf(const Partial &partial, Value task) {
    const Value bytes = b.add(b.times(task, plan.recordBytes), b.index(partial.recordOffset));
    return {b.advance(pointerTo(plan.strides.size()), b.getI8Type(), bytes), partial.element()};
  }

  const KernelPlan &plan;
  const GpuSchedule &schedule;
  GpuBuilder b;
  OwningOpRef<func::FuncOp> function;
  /// Within the launch.
  Value block;
  Value units;

private:
  Value parameter(int64_t word) {
    return b.create<LLVM::ExtractValueOp>(function->getArgument(0), word);
  }
  Value rowField(int64_t word) { return b.loadConstant(row, b.index(word)); }

  /// A binary search for the last row that starts at or before this block.
  Value findRow() {
    const int64_t rowWords =
        kWords<sizeof(format::GpuRow)> + std::ssize(plan.strides) + (plan.partials.empty() ? 0 : 1);
    const Values start{b.toGlobalPointer(parameter(kWords<offsetof(format::GpuParameter, table)>)),
                       parameter(kWords<offsetof(format::GpuParameter, launches)>)};
    auto search = b.create<scf::WhileOp>(ValueRange(start).getTypes(), start, nullptr, nullptr);
    const OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(search.getBeforeBody());
    b.create<scf::ConditionOp>(b.less(b.index(1), search.getBeforeArguments()[1]),
                               search.getBeforeArguments());
    b.setInsertionPointToStart(search.getAfterBody());
    const Value first = search.getAfterArguments()[0];
    const Value count = search.getAfterArguments()[1];
    const Value half = b.quotient(count, 2);
    const Value middle = b.advance(first, b.getI64Type(), b.times(half, rowWords));
    const Value isLater = b.less(b.block(), b.loadConstant(middle, b.index(0)));
    b.create<scf::YieldOp>(Values{b.choose(isLater, first, middle), b.subtract(count, half)});
    return search.getResult(0);
  }

  Value row;
};

/// What one thread knows of its team's task.
struct Task {
  Task(Frame &frame, ArrayRef<int64_t> viewAlignments) : frame(frame) {
    GpuBuilder &b = frame.b;
    const KernelPlan &plan = frame.plan;
    const GpuSchedule &schedule = frame.schedule;
    const Value firstTask =
        b.times(b.quotient(frame.block, schedule.columnBlocks), schedule.teamsPerBlock);
    const Value number = b.add(firstTask, b.quotient(b.thread(), schedule.teamSize));
    member = b.remainder(b.thread(), schedule.teamSize);
    blockBegin = b.times(firstTask, schedule.grain);
    begin = b.times(number, schedule.grain);
    for (const Partial &partial : plan.partials)
      shares.push_back(frame.shareOf(partial, number));

    exec::KernelOp kernel = plan.kernel;
    const auto types = llvm::concat<const Type>(kernel.getArgumentTypes(), kernel.getResultTypes());
    for (auto [type, strides, first] : llvm::zip(types, plan.strides, viewAlignments)) {
      int64_t &alignment = alignments.emplace_back(first);
      for (size_t axis = 0; axis + 1 < strides.size(); ++axis)
        alignment =
            std::gcd(alignment, strides[axis] * byteWidth(cast<ShapedType>(type).getElementType()));
    }
  }

  /// Whether this thread speaks for its team.
  Value leads() { return frame.b.less(member, frame.b.index(1)); }
  /// Null unless a block has several teams, since a block with no task returns at once.
  Value hasUnit(Value unit) {
    return frame.schedule.teamsPerBlock > 1 ? frame.b.less(unit, frame.units) : Value();
  }

  /// This thread's packs of a chunk, from column `first`. The first `sure` lie before `end`.
  SmallVector<Pack> packsFrom(Value first, Value end, int64_t sure, Value hasLine) {
    GpuBuilder &b = frame.b;
    const GpuSchedule &schedule = frame.schedule;
    SmallVector<Pack> packs;
    for (const int64_t pack : llvm::seq(schedule.packs)) {
      const Value column = b.add(first, b.index(pack * schedule.packStride()));
      const Value within = pack < sure ? Value() : b.less(column, end);
      packs.push_back(
          {b.choose(within, column, sure > 0 ? first : b.index(0)), b.both(within, hasLine)});
    }
    return packs;
  }

  /// Calls `body` on this thread's packs of each chunk of a line, or of the task's stretch.
  Values forChunks(Value hasLine, ValueRange carried,
                   function_ref<Values(ArrayRef<Pack>, ValueRange)> body) {
    GpuBuilder &b = frame.b;
    const GpuSchedule &schedule = frame.schedule;
    const Value own = b.times(member, schedule.packSize);
    const auto loop = [&](Value from, Value to, int64_t sure, ValueRange start) {
      return b.forRange(b.add(from, own), to, schedule.chunkSize(), start,
                        [&](Value first, ValueRange inner) {
                          return body(packsFrom(first, to, sure, hasLine), inner);
                        });
    };
    if (!frame.plan.hasLines())
      return loop(begin, b.minimum(b.add(begin, b.index(schedule.grain)), frame.units), 1, carried);

    const int64_t length = frame.plan.sizes.back();
    const int64_t last = (length - 1) / schedule.chunkSize() * schedule.chunkSize();
    const int64_t sure = (length - last) / schedule.packStride();
    if (schedule.isResident) {
      const Value chunk = b.remainder(frame.block, schedule.columnBlocks);
      const Value first = b.add(b.times(chunk, schedule.chunkSize()), own);
      return body(packsFrom(first, b.index(length), sure, hasLine), carried);
    }
    if (sure == schedule.packs)
      return loop(b.index(0), b.index(length), sure, carried);
    // Only the last chunk pays for guards.
    return loop(b.index(last), b.index(length), std::max<int64_t>(sure, 1),
                loop(b.index(0), b.index(last), schedule.packs, carried));
  }

  /// Fills this thread's part of a share that has a number for each column.
  void storeShare(const Strided &share, Value vector) {
    forChunks(hasUnit(begin), {}, [&](ArrayRef<Pack> packs, ValueRange) {
      frame.b.store(share, format::kGpuAccessBytes, packs, vector);
      return Values();
    });
  }

  Frame &frame;
  Value member;
  /// The first unit of the block's first task, and of this one.
  Value blockBegin;
  Value begin;
  SmallVector<Strided> shares;
  /// For each view, that of every line's start.
  SmallVector<int64_t> alignments;
};

/// Computes one line, or one task's stretch of a domain that has a single axis.
class LineEmitter final : LineValues {
public:
  /// `sums` has the task's partials so far. Those across lines are in use only if the line is
  /// resident, and are otherwise kept in the task's record.
  LineEmitter(Task &task, Value line, Value hasLine, ValueRange sums)
      : LineValues(task.frame.plan, task.frame.b, line), task(task), schedule(task.frame.schedule),
        b(task.frame.b), hasLine(hasLine), sums(sums) {}

  /// Returns the new sums.
  Values emit() {
    for (const SmallVector<ReduceOp> &reduces : plan.stages)
      emitStage(reduces);

    if (const SmallVector<Store> stores = scalarResults(); !stores.empty()) {
      // The whole team must have read what these overwrite.
      b.synchronize(schedule.teamSize);
      b.when(b.both(hasLine, task.leads()), [&] {
        for (const Store &store : stores)
          b.store(store.destination.pointer, store.value);
      });
    }
    for (auto [partial, sum] : llvm::zip(plan.partials, sums))
      if (!partial.isAcrossLines())
        sum = b.choose(hasLine, emitCombine(b, partial.kind(), sum, scalar(partial.result())), sum);
    return sums;
  }

private:
  void emitStage(const SmallVector<ReduceOp> &reduces) {
    const auto kinds = llvm::map_to_vector(reduces, [](ReduceOp op) { return op.getKind(); });
    const Values identities = llvm::map_to_vector(
        reduces, [&](ReduceOp op) { return emitIdentity(b, op.getKind(), elementOf(op)); });
    if (!schedule.isResident)
      enterLoop();
    const Values own =
        task.forChunks(hasLine, identities, [&](ArrayRef<Pack> current, ValueRange carried) {
          packs.assign(current.begin(), current.end());
          if (!schedule.isResident)
            forgetChunk();
          else if (&reduces == &plan.stages.front())
            loadArguments();
          Values next;
          for (auto [reduce, sum] : llvm::zip(reduces, carried))
            next.push_back(addChunk(reduce, sum));
          if (&reduces == &plan.stages.back())
            storeChunk();
          return next;
        });
    if (!schedule.isResident)
      leaveLoop();
    for (auto [reduce, total] :
         llvm::zip(reduces, b.reduceOverTeams(kinds, own, schedule.teamSize)))
      define(reduce, total);
  }

  /// At once, so that later stages need not wait for memory again.
  void loadArguments() {
    const auto isTable = [](OpOperand &use) {
      return isa<EmbeddingOp>(use.getOwner()) && use.getOperandNumber() == 0;
    };
    for (const Value argument : exec::KernelOp(plan.kernel).getArguments())
      if (plan.isWhole(argument) && llvm::none_of(argument.getUses(), isTable))
        vector(argument);
  }

  Value addChunk(ReduceOp reduce, Value sum) {
    const Values terms = b.unpack(vector(reduce.getInput()));
    for (auto [index, pack] : llvm::enumerate(packs)) {
      Value next = sum;
      for (const Value term : ArrayRef(terms).slice(index * schedule.packSize, schedule.packSize))
        next = emitCombine(b, reduce.getKind(), next, term);
      sum = b.choose(pack.exists, next, sum);
    }
    return sum;
  }

  void storeChunk() {
    const SmallVector<Store> stores = vectorResults();
    SmallVector<std::pair<Strided, Value>> records;
    for (auto [partial, share, sum] : llvm::zip(plan.partials, task.shares, sums)) {
      if (!partial.isAcrossLines())
        continue;
      const Value terms = vector(ReduceOp(partial.reduce).getInput());
      if (schedule.isResident)
        sum = b.choose(hasLine, emitCombine(b, partial.kind(), sum, terms), sum);
      else
        records.emplace_back(
            share,
            emitCombine(b, partial.kind(), b.load(share, format::kGpuAccessBytes, packs), terms));
    }
    for (const Store &store : stores)
      b.store(store.destination, task.alignments[store.view], packs, store.value);
    for (const auto &[share, value] : records)
      b.store(share, format::kGpuAccessBytes, packs, value);
  }

  Value pointerTo(size_t view) override { return task.frame.pointerTo(view); }
  Value slotField(int64_t index) override { return task.frame.slotField(index); }

  Value columns() override {
    Values columns;
    for (const Pack &pack : packs)
      for (const int64_t offset : llvm::seq(schedule.packSize))
        columns.push_back(b.add(pack.column, b.index(offset)));
    return b.pack(columns);
  }

  Value loadChunk(size_t view, const Strided &source) override {
    return b.load(source, task.alignments[view], packs);
  }

  /// A GPU rounds to bf16 in one instruction, and keeps denormals.
  Value pointwise(Operation *op, ValueRange operands) override {
    if (!isa<CastOp>(op) || !elementOf(op->getOperand(0)).isF32() ||
        !elementOf(op->getResult(0)).isBF16())
      return LineValues::pointwise(op, operands);
    const Type type = operands.front().getType();
    return b.create<arith::BitcastOp>(
        withElement(type, b.getI16Type()),
        b.create<arith::TruncFOp>(withElement(type, b.getBF16Type()), operands.front()));
  }

  Task &task;
  const GpuSchedule &schedule;
  GpuBuilder &b;
  Value hasLine;
  Values sums;
  SmallVector<Pack> packs;
};

void emitTask(Task &task) {
  Frame &frame = task.frame;
  GpuBuilder &b = frame.b;
  const KernelPlan &plan = frame.plan;
  const GpuSchedule &schedule = frame.schedule;
  Values sums;
  for (auto [partial, share] : llvm::zip(plan.partials, task.shares)) {
    const Type type = partial.isAcrossLines() ? b.lanesOf(share.element) : share.element;
    sums.push_back(emitIdentity(b, partial.kind(), type));
    if (partial.isAcrossLines() && !schedule.isResident)
      task.storeShare(share, sums.back());
  }

  const auto emitLine = [&](Value offset, ValueRange carried) {
    const Value line = b.add(task.begin, offset);
    const Value hasLine = task.hasUnit(line);
    return LineEmitter(task, b.choose(hasLine, line, task.blockBegin), hasLine, carried).emit();
  };
  if (plan.hasLines() && schedule.grain > 1) {
    const Value lines =
        b.minimum(b.subtract(frame.units, task.blockBegin), b.index(schedule.grain));
    sums = b.forRange(b.index(0), lines, 1, sums, emitLine);
  } else {
    sums = emitLine(b.index(0), sums);
  }

  for (auto [partial, share, sum] : llvm::zip(plan.partials, task.shares, sums)) {
    if (!partial.isAcrossLines())
      b.when(b.both(task.hasUnit(task.begin), task.leads()), [&] { b.store(share.pointer, sum); });
    else if (schedule.isResident)
      task.storeShare(share, sum);
  }
}

/// Combines one column of the records `first`, `first + step` and so on, for each of some partials.
Values combineRecords(Frame &frame, ArrayRef<Partial> partials, Value column, Value first,
                      int64_t step) {
  GpuBuilder &b = frame.b;
  const int64_t grain = frame.schedule.grain;
  const Values identities = llvm::map_to_vector(partials, [&](const Partial &partial) {
    return emitIdentity(b, partial.kind(), partial.element());
  });
  const Value tasks = b.quotient(b.add(frame.units, b.index(grain - 1)), grain);
  return b.forRange(first, tasks, step, identities, [&](Value task, ValueRange sums) {
    Values next;
    for (auto [partial, sum] : llvm::zip(partials, sums)) {
      const Strided share = frame.shareOf(partial, task);
      const Value term = b.load(b.advance(share.pointer, share.element, column), share.element);
      next.push_back(emitCombine(b, partial.kind(), sum, term));
    }
    return next;
  });
}

void finishTotals(Frame &frame, ArrayRef<Partial> partials) {
  GpuBuilder &b = frame.b;
  const Values totals = b.reduceOverTeams(
      llvm::map_to_vector(partials, std::mem_fn(&Partial::kind)),
      combineRecords(frame, partials, b.index(0), b.thread(), format::kGpuFinishThreads),
      format::kGpuFinishThreads);
  b.when(b.less(b.thread(), b.index(1)), [&] {
    for (auto [partial, total] : llvm::zip(partials, totals))
      b.store(frame.pointerTo(partial.view), total);
  });
}

/// A block's threads are [slices, columns]. Each slice takes some records, and the first adds up.
void finishColumns(Frame &frame, ArrayRef<Partial> partials) {
  GpuBuilder &b = frame.b;
  const int64_t slices = frame.schedule.finishSlices;
  const int64_t width = format::kGpuFinishThreads / slices;
  const Value column = b.add(b.times(frame.block, width), b.remainder(b.thread(), width));
  const Value exists = b.less(column, b.index(frame.plan.sizes.back()));
  const Values sums = combineRecords(frame, partials, b.choose(exists, column, b.index(0)),
                                     b.quotient(b.thread(), width), slices);
  const int64_t sharers = slices > 1 ? format::kGpuFinishThreads : 1;
  for (auto [partial, sum] : llvm::zip(partials, sums)) {
    if (slices > 1)
      b.store(b.sharedSlot(b.thread()), sum);
    b.synchronize(sharers);
    b.when(b.both(exists, b.less(b.thread(), b.index(width))), [&] {
      Value total = sum;
      for (const int64_t slice : llvm::seq<int64_t>(1, slices)) {
        const Value slot = b.sharedSlot(b.add(b.thread(), b.index(slice * width)));
        total = emitCombine(b, partial.kind(), total, b.load(slot, partial.element()));
      }
      const Value offset = b.times(column, frame.plan.strides[partial.view].back());
      b.store(b.advance(frame.pointerTo(partial.view), partial.element(), offset), total);
    });
    b.synchronize(sharers);
  }
}

} // namespace

OwningOpRef<func::FuncOp> emitGpuTasks(const KernelPlan &plan, const GpuSchedule &schedule,
                                       ArrayRef<int64_t> alignments) {
  Frame frame(plan, schedule);
  Task task(frame, alignments);
  frame.b.when(frame.b.less(task.blockBegin, frame.units), [&] { emitTask(task); });
  return std::move(frame.function);
}

OwningOpRef<func::FuncOp> emitGpuFinish(const KernelPlan &plan, const GpuSchedule &schedule) {
  Frame frame(plan, schedule);
  SmallVector<Partial> columns;
  SmallVector<Partial> totals;
  for (const Partial &partial : plan.partials)
    (partial.isAcrossLines() ? columns : totals).push_back(partial);
  if (!columns.empty())
    finishColumns(frame, columns);
  if (!totals.empty())
    frame.b.when(frame.b.less(frame.block, frame.b.index(1)), [&] { finishTotals(frame, totals); });
  return std::move(frame.function);
}

} // namespace dtc::compiler
