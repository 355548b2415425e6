#include "passes/analysis/ValueLifetimes.h"

#include "dialects/exec/Exec.h"
#include "dialects/train/Train.h"

using namespace mlir;

namespace dtc {

ValueLifetimes::ValueLifetimes(Block &block) : top(block) {
  // Both walks reach an op after all that is within it.
  block.walk([&](Operation *op) { positions.try_emplace(op, positions.size()); });
  block.walk([&](Operation *op) { visit(op); });
}

void ValueLifetimes::visit(Operation *op) {
  if (op->hasTrait<train::View>()) {
    const Value root = rootOf(op->getOperand(0));
    roots[op->getResult(0)] = root;
  } else if (auto read = dyn_cast<train::ReadOp>(op)) {
    // Only inputs, which have rows, differ between slots.
    const int64_t slot = train::hasRows(train::shapeOf(read)) ? exec::slotOf(read).value_or(0) : -1;
    roots[read] = reads.try_emplace({read.getSourceAttr().getAttr(), slot}, read).first->second;
  } else {
    for (const Value operand : op->getOperands())
      recordUse(rootOf(operand), op);
  }
}

void ValueLifetimes::recordUse(Value root, Operation *user) {
  Block *home = root.getDefiningOp<train::ReadOp>() ? &top : root.getParentBlock();
  const int64_t position = positions.at(home->findAncestorOpInBlock(*user));
  auto &[last, count] = lastUses[root];
  count = last == position ? count + 1 : 1;
  last = position;
}

bool ValueLifetimes::isDeadAfter(Value value, Operation *op) const {
  return lastUses.lookup(rootOf(value)).first <= positions.at(op);
}

bool ValueLifetimes::isOnlyRemainingUse(OpOperand &use) const {
  return lastUses.lookup(rootOf(use.get())) == std::pair(positions.at(use.getOwner()), 1);
}

} // namespace dtc
