// Buffers are placed largest first, each at the lowest offset that is free for its whole life. That
// is not optimal, but training's lives nest like a stack, where it wastes little.

#include "passes/Passes.h"
#include "passes/analysis/BatchLayout.h"
#include "passes/analysis/KernelPlan.h"
#include "passes/support/Functions.h"

#include "llvm/ADT/IntervalTree.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_PLANMEMORYPASS
#include "passes/Passes.h.inc"

namespace {

constexpr uint64_t kMaxArenaBytes = uint64_t{1} << 62;

/// Saturates, so that a plan too large to represent is noticed at the end.
uint64_t addAligned(uint64_t offset, uint64_t bytes) {
  return std::min(offset + llvm::alignTo(std::min(bytes, kMaxArenaBytes), exec::kAlignment),
                  kMaxArenaBytes);
}

struct Buffer {
  exec::AllocOp alloc;
  /// The positions of the first and last command that use it.
  unsigned first = 0;
  unsigned last = 0;
  uint64_t begin = 0;
  /// 0 until it is placed.
  uint64_t end = 0;
};

exec::AllocOp allocBehind(Value value) {
  // A collective uses its buffer until it is waited for.
  if (auto collective = value.getDefiningOp<exec::AllReduceOp>())
    value = collective.getView();
  auto view = value.getDefiningOp<exec::ViewOp>();
  return view ? view.getBuffer().getDefiningOp<exec::AllocOp>() : exec::AllocOp();
}

/// Finds the lives of the device's buffers, or of the host's.
class LifeFinder {
public:
  explicit LifeFinder(bool host) : host(host) {}

  void visit(Block &block) {
    for (Operation &command : block) {
      const unsigned start = ++position;
      if (!isa<exec::LoopOp, exec::BranchOp>(command)) {
        command.walk([&](Operation *op) { use(op); });
        continue;
      }
      use(&command);
      for (Region &region : command.getRegions())
        visit(region.front());
      if (isa<exec::LoopOp>(command))
        keepForNextTrip(command, start);
    }
  }

  /// In order of first use.
  std::vector<Buffer> buffers;

private:
  Buffer *bufferBehind(Value value) {
    exec::AllocOp alloc = allocBehind(value);
    if (!alloc || alloc.getHost() != host)
      return nullptr;
    const auto [entry, isNew] = indices.try_emplace(alloc, buffers.size());
    if (isNew)
      buffers.push_back({.alloc = alloc, .first = position});
    return &buffers[entry->second];
  }

  void use(Operation *op) {
    for (const Value operand : op->getOperands())
      if (Buffer *buffer = bufferBehind(operand))
        buffer->last = position;
  }

  /// Whatever a loop uses from before it must last through all its trips.
  void keepForNextTrip(Operation &loop, unsigned start) {
    loop.walk([&](Operation *op) {
      for (const Value operand : op->getOperands())
        if (Buffer *buffer = bufferBehind(operand); buffer && buffer->first <= start)
          buffer->last = position;
    });
  }

  bool host;
  unsigned position = 0;
  DenseMap<Operation *, size_t> indices;
};

/// Finds the buffers that live at the same time as a given one.
class Overlaps {
public:
  explicit Overlaps(ArrayRef<Buffer> buffers) : buffers(buffers), tree(allocator) {
    for (const Buffer &buffer : buffers)
      tree.insert(buffer.first, buffer.last, &buffer);
    tree.create();
  }

  /// Those alive when it starts, and those that start during its life.
  SmallVector<const Buffer *> with(const Buffer &buffer) const {
    SmallVector<const Buffer *> found;
    for (const auto *interval : tree.getContaining(buffer.first))
      found.push_back(interval->value());
    for (const Buffer *later = &buffer; later != buffers.end() && later->first <= buffer.last;
         ++later)
      found.push_back(later);
    return found;
  }

private:
  using Tree = llvm::IntervalTree<unsigned, const Buffer *>;
  ArrayRef<Buffer> buffers;
  Tree::Allocator allocator;
  Tree tree;
};

/// Returns the end of the highest buffer.
uint64_t planBuffers(Block &block, uint64_t base, bool host) {
  LifeFinder finder(host);
  finder.visit(block);
  std::vector<Buffer> &buffers = finder.buffers;
  if (buffers.empty())
    return base;
  const Overlaps overlaps(buffers);
  auto bySize = llvm::to_vector(llvm::make_pointer_range(buffers));
  llvm::stable_sort(bySize,
                    [](Buffer *a, Buffer *b) { return a->alloc.getBytes() > b->alloc.getBytes(); });

  uint64_t top = base;
  for (Buffer *buffer : bySize) {
    SmallVector<std::pair<uint64_t, uint64_t>> taken;
    for (const Buffer *other : overlaps.with(*buffer))
      if (other->end != 0)
        taken.emplace_back(other->begin, other->end);
    llvm::sort(taken);
    const uint64_t bytes = buffer->alloc.getBytes();
    uint64_t offset = base;
    for (const auto &[begin, end] : taken) {
      if (addAligned(offset, bytes) <= begin)
        break;
      offset = std::max(offset, end);
    }
    buffer->begin = offset;
    buffer->end = addAligned(offset, bytes);
    buffer->alloc.setOffset(offset);
    top = std::max(top, buffer->end);
  }
  return top;
}

uint64_t bytesOf(Type type, int64_t rows) {
  const auto shaped = cast<ShapedType>(type);
  return countElements(shaped.getShape(), rows) * byteWidth(shaped.getElementType());
}

/// Places what outlasts an entry point. Returns its end.
uint64_t planLasting(ModuleOp module, const BatchLayout &batch) {
  uint64_t top = 0;
  const auto reserve = [&](uint64_t bytes) {
    return Builder(module).getI64IntegerAttr(
        static_cast<int64_t>(std::exchange(top, addAligned(top, bytes))));
  };
  for (StateOp state : module.getOps<StateOp>())
    state->setAttr(exec::kOffsetAttr, reserve(bytesOf(state.getType(), 0)));
  for (InputOp input : module.getOps<InputOp>())
    input->setAttr(exec::kOffsetAttr,
                   reserve(bytesOf(input.getType(), batch.slots * batch.microBatchSize)));

  DenseMap<Attribute, IntegerAttr> constants;
  for (func::FuncOp entry : entryPoints(module)) {
    for (exec::ConstantOp constant : entry.getOps<exec::ConstantOp>()) {
      IntegerAttr &offset = constants[constant.getValue()];
      if (!offset)
        offset = reserve(bytesOf(constant.getValue().getType(), 0));
      constant.setOffsetAttr(offset);
    }
  }
  return top;
}

/// Commands run one at a time, so they all share the scratch memory that the neediest one takes.
uint64_t scratchBytes(ModuleOp module, int64_t maxRows) {
  DenseMap<StringAttr, uint64_t> byKernel;
  for (exec::KernelOp kernel : module.getOps<exec::KernelOp>())
    if (!kernel.getLibraryCall())
      byKernel[kernel.getSymNameAttr()] = KernelPlan(kernel, {}, maxRows).scratchBytes();
  DenseMap<Operation *, uint64_t> byCommand;
  uint64_t largest = 0;
  module.walk([&](exec::LaunchOp launch) {
    Operation *command = isa<exec::SweepOp>(launch->getParentOp()) ? launch->getParentOp() : launch;
    largest =
        std::max(largest, byCommand[command] += byKernel.lookup(launch.getKernelAttr().getAttr()));
  });
  return largest;
}

struct PlanMemory : impl::PlanMemoryPassBase<PlanMemory> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    const auto batch = BatchLayout::of(module);
    if (failed(batch))
      return signalPassFailure();
    const auto planAll = [&](uint64_t base, bool host) {
      uint64_t top = base;
      for (func::FuncOp entry : entryPoints(module))
        top = std::max(top, planBuffers(entry.front(), base, host));
      return top;
    };
    const uint64_t scratch = planAll(planLasting(module, *batch), /*host=*/false);
    const uint64_t host = addAligned(scratch, scratchBytes(module, batch->microBatchSize));
    const uint64_t end = planAll(host, /*host=*/true);
    if (end >= kMaxArenaBytes) {
      emitError(module.getLoc(), "the job is too large: a rank would need 2^62 bytes or more");
      return signalPassFailure();
    }
    for (auto [name, offset] : {std::pair(exec::kScratchOffsetAttr, scratch),
                                {exec::kHostOffsetAttr, host},
                                {exec::kArenaBytesAttr, end}})
      module->setAttr(name, Builder(module).getI64IntegerAttr(static_cast<int64_t>(offset)));
  }
};

} // namespace
} // namespace dtc
