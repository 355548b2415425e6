#include "passes/pipeline/Repeater.h"

#include "dialects/dist/Dist.h"
#include "passes/support/Functions.h"
#include "passes/support/Regions.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc::pipeline {

static bool isTotalled(Value value) {
  return llvm::any_of(value.getUsers(), llvm::IsaPred<TotalOp>);
}

static bool comesBefore(Operation *lhs, Operation *rhs) { return lhs->isBeforeInBlock(rhs); }

Repeater::Repeater(func::FuncOp entry)
    : builder(entry.getContext()), entry(entry), symbols(entry->getParentOp()) {
  findGroups();
  for (auto &[run, group] : groups) {
    llvm::sort(group.ops, comesBefore);
    originals.append(group.ops);
  }
  llvm::sort(originals, comesBefore);
}

void Repeater::findGroups() {
  // The ops that depend on states alone.
  DenseSet<Operation *> standing;
  DenseSet<Operation *> unclaimed;
  for (Operation &op : entry.front()) {
    if (isa<dist::ExchangeOp>(op))
      originals.push_back(&op);
    if (isa<dist::ExchangeOp, TotalOp>(op))
      continue;
    auto source = dyn_cast<RunOp>(op);
    bool stands = true;
    for (const Value input : inputsOf(&op)) {
      stands = stands && standing.contains(input.getDefiningOp());
      if (const RunOp run = sourceOf(input); run && (!source || comesBefore(source, run)))
        source = run;
    }
    if (source) {
      sources[&op] = source;
      addFeeders(&op, groups[source], unclaimed);
    } else if (stands) {
      standing.insert(&op);
      unclaimed.insert(&op);
    }
  }
}

void Repeater::addFeeders(Operation *op, Group &group, DenseSet<Operation *> &unclaimed) {
  group.ops.push_back(op);
  for (const Value input : inputsOf(op))
    if (unclaimed.erase(input.getDefiningOp()))
      addFeeders(input.getDefiningOp(), group, unclaimed);
}

LogicalResult Repeater::check() const {
  for (Operation *op : originals) {
    if (isa<func::ReturnOp, CommitOp>(op))
      return op->emitOpError("takes a micro-batch's value, and not a total of such values");
    if (isa<dist::ExchangeOp>(op) && !llvm::all_of(op->getUsers(), llvm::IsaPred<RunOp>))
      return op->emitOpError("receives a value that something other than a run takes");
  }
  return success();
}

IRMapping &Repeater::valuesOf(int64_t slot) {
  if (slot >= std::ssize(slots))
    slots.resize(slot + 1);
  return slots[slot];
}

void Repeater::repeat(RunOp run, int64_t slot) {
  Group &group = groups[run];
  IRMapping &values = valuesOf(slot);
  for (Operation *op : group.ops) {
    const bool accumulates = op == run && group.hasRun;
    if (accumulates)
      accumulate(run, group, slot);
    else if (auto copy = dyn_cast<RunOp>(builder.clone(*op, values)))
      copy.setSlot(slot);

    for (const OpResult result : op->getResults()) {
      if (!sourceOf(result) || !isTotalled(result))
        continue;
      Value sum = values.lookup(Value(result));
      if (group.hasRun && !(accumulates && group.tied[result.getResultNumber()] >= 0))
        sum = builder.create<AccumulateOp>(result.getLoc(), sums.lookup(Value(result)), sum);
      sums.map(Value(result), sum);
    }
  }
  group.hasRun = true;
}

void Repeater::makeAccumulating(RunOp run, Group &group) {
  group.accumulating = symbols.lookup<func::FuncOp>(run.getFragment());
  group.tied.assign(run.getNumResults(), -1);
  const auto summed = llvm::filter_to_vector(run.getResults(), [](Value result) {
    return isTotalled(result) && llvm::all_of(result.getUsers(), llvm::IsaPred<TotalOp>);
  });
  if (summed.empty())
    return;

  func::FuncOp fragment = group.accumulating =
      cloneFragment(symbols, group.accumulating, run.getFragment() + ".accumulate");
  TermBuilder term = buildAtEnd(fragment);
  for (const OpResult result : summed) {
    const BlockArgument sum = fragment.front().addArgument(result.getType(), result.getLoc());
    group.tied[result.getResultNumber()] = sum.getArgNumber();
    OpOperand &returned = returnOf(fragment)->getOpOperand(result.getResultNumber());
    returned.set(term.make<AccumulateOp>(sum, returned.get()));
  }
  updateType(fragment);
}

void Repeater::accumulate(RunOp run, Group &group, int64_t slot) {
  if (!group.accumulating)
    makeAccumulating(run, group);
  IRMapping &values = valuesOf(slot);
  auto operands = llvm::map_to_vector(run.getInputs(),
                                      [&](Value input) { return values.lookupOrDefault(input); });
  for (auto [result, operand] : llvm::zip(run.getResults(), group.tied))
    if (operand >= 0)
      operands.push_back(sums.lookup(Value(result)));
  const bool ties = operands.size() > run.getNumOperands();
  auto copy =
      builder.create<RunOp>(run.getLoc(), run.getResultTypes(), group.accumulating.getName(), slot,
                            operands, ties ? builder.getDenseI64ArrayAttr(group.tied) : nullptr);
  values.map(run.getResults(), copy.getResults());
}

void Repeater::finish() {
  for (TotalOp total : llvm::make_early_inc_range(entry.getOps<TotalOp>())) {
    total.replaceAllUsesWith(sums.lookupOrDefault(Value(total.getInput())));
    total.erase();
  }
  // The update may use a read that also fed a run.
  for (Operation *op : llvm::reverse(originals))
    if (op->use_empty())
      op->erase();
}

} // namespace dtc::pipeline
