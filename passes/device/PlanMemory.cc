// Buffers are placed largest first, each at the lowest offset that is free for its whole life. That
// is not optimal, but training's lives nest like a stack, where it wastes little.

#include "passes/Passes.h"
#include "passes/analysis/BatchLayout.h"
#include "passes/analysis/Convolution.h"
#include "passes/analysis/KernelPlan.h"
#include "passes/device/BufferLives.h"
#include "passes/support/Functions.h"

#include "llvm/ADT/AddressRanges.h"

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

/// The memory that is taken at each time, as a segment tree over positions. Neighbouring buffers
/// merge into one range, so a query costs little however many are alive.
class Occupancy {
public:
  explicit Occupancy(size_t positions) : leaves(llvm::PowerOf2Ceil(positions)), nodes(2 * leaves) {}

  /// The lowest offset from `base` on where so many bytes are free throughout the life.
  uint64_t findRoom(const BufferLife &life, uint64_t base, uint64_t bytes) {
    SmallVector<ArrayRef<llvm::AddressRange>, 64> lists;
    visit(life, 1, 0, leaves, [&](const Node &node, bool isCovered) {
      if (const auto &taken = isCovered ? node.ever : node.throughout; !taken.empty())
        lists.emplace_back(&taken[0], taken.size());
    });
    // Each list is sorted. They take turns to push the offset past what is in its way.
    uint64_t offset = base;
    for (bool hasMoved = true; std::exchange(hasMoved, false);) {
      for (ArrayRef<llvm::AddressRange> &list : lists) {
        for (; !list.empty() && list.front().start() < addAligned(offset, bytes);
             list = list.drop_front()) {
          hasMoved |= list.front().end() > offset;
          offset = std::max(offset, list.front().end());
        }
      }
    }
    return offset;
  }

  void take(const BufferLife &life, llvm::AddressRange range) {
    visit(life, 1, 0, leaves, [&](Node &node, bool isCovered) {
      node.ever.insert(range);
      if (isCovered)
        node.throughout.insert(range);
    });
  }

private:
  /// Of the buffers that do not already cover the parent's span.
  struct Node {
    llvm::AddressRanges throughout;
    llvm::AddressRanges ever;
  };

  /// Visits the largest spans that the life covers, and all above them.
  void visit(const BufferLife &life, size_t index, size_t begin, size_t end,
             function_ref<void(Node &, bool)> use) {
    if (end <= life.first || life.last < begin)
      return;
    const bool isCovered = life.first <= begin && end - 1 <= life.last;
    use(nodes[index], isCovered);
    if (isCovered)
      return;
    visit(life, 2 * index, begin, (begin + end) / 2, use);
    visit(life, (2 * index) + 1, (begin + end) / 2, end, use);
  }

  size_t leaves;
  std::vector<Node> nodes;
};

/// Returns the end of the highest buffer.
uint64_t planBuffers(Block &block, uint64_t base, bool host) {
  BufferLives lives = findBufferLives(block, host);
  if (lives.buffers.empty())
    return base;
  auto bySize = llvm::map_to_vector(
      lives.buffers, [](BufferLife life) { return std::pair(life.alloc.getBytes(), life); });
  llvm::stable_sort(bySize, [](const auto &a, const auto &b) { return a.first > b.first; });

  Occupancy occupancy(lives.commands.size());
  uint64_t top = base;
  for (auto &[bytes, buffer] : bySize) {
    const uint64_t offset = occupancy.findRoom(buffer, base, bytes);
    buffer.alloc.setOffset(offset);
    occupancy.take(buffer, {offset, addAligned(offset, bytes)});
    top = std::max(top, addAligned(offset, bytes));
  }
  return top;
}

uint64_t bytesOf(Type type, int64_t rows) {
  const auto shaped = cast<ShapedType>(type);
  return countElements(shaped.getShape(), rows) * byteWidth(shaped.getElementType());
}

/// Moves `top` past the bytes, and returns where they start.
IntegerAttr reserve(ModuleOp module, uint64_t &top, uint64_t bytes) {
  return Builder(module).getI64IntegerAttr(
      static_cast<int64_t>(std::exchange(top, addAligned(top, bytes))));
}

/// Returns their end.
uint64_t planStates(ModuleOp module, uint64_t top, bool host) {
  for (StateOp state : module.getOps<StateOp>())
    if (state.getHost() == host)
      state->setAttr(exec::kOffsetAttr, reserve(module, top, bytesOf(state.getType(), 0)));
  return top;
}

/// Returns their end.
uint64_t planInputsAndConstants(ModuleOp module, uint64_t top, const BatchLayout &batch) {
  for (InputOp input : module.getOps<InputOp>())
    input->setAttr(
        exec::kOffsetAttr,
        reserve(module, top, bytesOf(input.getType(), batch.slots * batch.microBatchSize)));

  DenseMap<Attribute, IntegerAttr> constants;
  for (func::FuncOp entry : entryPoints(module)) {
    for (exec::ConstantOp constant : entry.getOps<exec::ConstantOp>()) {
      IntegerAttr &offset = constants[constant.getValue()];
      if (!offset)
        offset = reserve(module, top, bytesOf(constant.getValue().getType(), 0));
      constant.setOffsetAttr(offset);
    }
  }
  return top;
}

/// Commands run one at a time, so they all share the scratch memory that the neediest one takes.
uint64_t scratchBytes(ModuleOp module, int64_t maxRows) {
  DenseMap<StringAttr, uint64_t> byKernel;
  for (exec::KernelOp kernel : module.getOps<exec::KernelOp>()) {
    if (!kernel.getLibraryCall())
      byKernel[kernel.getSymNameAttr()] = KernelPlan(kernel, {}, maxRows).scratchBytes();
    else if (const auto convolution = Convolution::of(kernel.getLibraryCall()))
      byKernel[kernel.getSymNameAttr()] = convolution->scratchBytes(maxRows);
  }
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
    const uint64_t states = planStates(module, 0, /*host=*/false);
    const uint64_t scratch =
        planAll(planInputsAndConstants(module, states, *batch), /*host=*/false);
    const uint64_t host = addAligned(scratch, scratchBytes(module, batch->microBatchSize));
    const uint64_t end = planAll(planStates(module, host, /*host=*/true), /*host=*/true);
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
