#include "passes/distribute/Timeline.h"

#include "passes/support/Regions.h"

using namespace mlir;

namespace dtc {

Timeline::Timeline(Block &block) : block(block) {
  for (Operation &op : block)
    positions[&op] = ++last;
}

int64_t Timeline::positionOf(Operation *op) const {
  return op ? positions.lookup(block.findAncestorOpInBlock(*op)) : 0;
}

void Timeline::apply() {
  SmallVector<std::pair<Time, Operation *>> order;
  for (Operation &op : block)
    order.emplace_back(moves.lookup_or(&op, Time(positions.lookup(&op), 0)), &op);
  llvm::sort(order, llvm::less_first());

  // Depth first. An op is on the stack twice: to push what it needs, and then to be moved.
  DenseSet<Operation *> seen;
  SmallVector<std::pair<Operation *, bool>> stack;
  const auto require = [&](Value value) {
    if (Operation *definition = value.getDefiningOp();
        definition && value.getParentBlock() == &block)
      stack.emplace_back(definition, false);
  };
  for (Operation *next : llvm::make_second_range(order)) {
    stack.emplace_back(next, false);
    while (!stack.empty()) {
      const auto [op, isReady] = stack.pop_back_val();
      if (isReady) {
        op->moveBefore(&block, block.end());
      } else if (seen.insert(op).second) {
        stack.emplace_back(op, true);
        llvm::for_each(capturedBy(op), require);
        llvm::for_each(llvm::reverse(op->getOperands()), require);
      }
    }
  }
}

} // namespace dtc
