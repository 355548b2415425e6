#include "passes/analysis/ValueLifetimes.h"

#include "dialects/exec/Exec.h"
#include "dialects/train/Train.h"

using namespace mlir;

namespace dtc {

ValueLifetimes::ValueLifetimes(Block &block) {
  for (Operation &op : block) {
    const int64_t position = positions.size();
    positions[&op] = position;
    if (op.hasTrait<train::View>()) {
      const Value root = rootOf(op.getOperand(0));
      roots[op.getResult(0)] = root;
      continue;
    }
    if (auto read = dyn_cast<train::ReadOp>(op)) {
      // Only inputs, which have rows, differ between slots.
      const int64_t slot =
          train::hasRows(train::shapeOf(read)) ? exec::slotOf(read).value_or(0) : -1;
      roots[read] = reads.try_emplace({read.getSourceAttr().getAttr(), slot}, read).first->second;
      continue;
    }
    for (const Value operand : op.getOperands()) {
      auto &[last, count] = lastUses[rootOf(operand)];
      count = last == position ? count + 1 : 1;
      last = position;
    }
    for (const Value result : op.getResults())
      roots[result] = result;
  }
}

bool ValueLifetimes::isDeadAfter(Value value, Operation *op) const {
  return lastUses.lookup(rootOf(value)).first <= positions.at(op);
}

bool ValueLifetimes::isOnlyRemainingUse(OpOperand &use) const {
  return lastUses.lookup(rootOf(use.get())) == std::pair(positions.at(use.getOwner()), 1);
}

} // namespace dtc
