#include "passes/pipeline/Penalties.h"

#include "passes/support/Regions.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc::pipeline {

static DenseSet<Operation *> findPenalties(Block &block, const UnitMap &unitOf) {
  DenseSet<Operation *> seesNoRows;
  for (Operation &op : block.without_terminator())
    if (op.getNumRegions() == 0 && op.getNumResults() > 0 && !hasRows(shapeOf(op.getResult(0))) &&
        llvm::all_of(op.getOperands(),
                     [&](Value operand) { return seesNoRows.contains(operand.getDefiningOp()); }))
      seesNoRows.insert(&op);

  DenseSet<Operation *> penalties;
  for (Operation *op : llvm::reverse(llvm::make_first_range(unitOf)))
    if (seesNoRows.contains(op) && !op->hasAttr(kStageAttr) &&
        (rankOf(op->getResult(0)) == 0 ||
         llvm::all_of(op->getUsers(), [&](Operation *user) { return penalties.contains(user); })))
      penalties.insert(op);
  return penalties;
}

/// The state that a value of no unit is a view or cast of, or null.
static Attribute stateBehind(Value value) {
  Operation *op = value.getDefiningOp();
  while (op->getNumOperands() == 1)
    op = op->getOperand(0).getDefiningOp();
  auto read = dyn_cast<ReadOp>(op);
  return read ? read.getSourceAttr() : Attribute();
}

void movePenalties(func::FuncOp model, UnitMap &unitOf) {
  const DenseSet<Operation *> penalties = findPenalties(model.front(), unitOf);
  DenseMap<Attribute, int64_t> homes;
  for (const auto &[op, unit] : unitOf)
    for (const Value input : inputsOf(op))
      if (!penalties.contains(op) && !unitOf.contains(input.getDefiningOp()))
        homes.try_emplace(stateBehind(input), unit);

  for (auto &[op, unit] : unitOf) {
    if (!penalties.contains(op))
      continue;
    int64_t earliest = 0;
    for (const Value operand : op->getOperands()) {
      if (const auto *source = unitOf.find(operand.getDefiningOp()); source != unitOf.end())
        earliest = std::max(earliest, source->second);
      else if (const Attribute state = stateBehind(operand))
        earliest = std::max(earliest, homes.lookup_or(state, unit));
    }
    unit = std::min(unit, earliest);
  }
}

} // namespace dtc::pipeline
