#include "passes/Passes.h"
#include "passes/analysis/BatchLayout.h"
#include "passes/support/Functions.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_INLINEFRAGMENTSPASS
#include "passes/Passes.h.inc"

namespace {

/// Whether the use is skipped whenever the slot is.
bool isInSlot(OpOperand &use, int64_t slot) {
  if (auto exchange = dyn_cast<dist::ExchangeOp>(use.getOwner()))
    return exchange.getSendSlots()[use.getOperandNumber()] == slot;
  auto run = dyn_cast<RunOp>(use.getOwner());
  return run && run.getSlot() == slot;
}

/// Whether anything looks at elements of the result even when its slot is skipped.
bool leavesItsSlot(Value result, int64_t slot) {
  return !hasRows(shapeOf(result)) &&
         !llvm::all_of(result.getUses(), [&](OpOperand &use) { return isInSlot(use, slot); });
}

void inlineRun(RunOp run, func::FuncOp fragment, bool mayBeEmpty) {
  IRMapping mapping;
  mapping.map(fragment.getArguments(), run.getInputs());
  OpBuilder builder(run);
  for (Operation &op : fragment.front().without_terminator())
    builder.clone(op, mapping)->walk([&](Operation *copy) { exec::setSlot(copy, run.getSlot()); });

  const auto tied = run.getTied();
  for (auto [result, returned] : llvm::zip(run.getResults(), returnOf(fragment)->getOperands())) {
    Value value = mapping.lookup(returned);
    const bool isTied = tied && (*tied)[result.getResultNumber()] >= 0;
    if (mayBeEmpty && !isTied && leavesItsSlot(result, run.getSlot())) {
      // Right after the producer, so that a reduction of the value can start early.
      builder.setInsertionPointAfterValue(value);
      value = builder.create<exec::ZeroIfEmptyOp>(value.getLoc(), value.getType(), run.getSlot(),
                                                  value);
    }
    result.replaceAllUsesWith(value);
  }
  run.erase();
}

struct InlineFragments : impl::InlineFragmentsPassBase<InlineFragments> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    const auto layout = BatchLayout::of(module);
    if (failed(layout))
      return signalPassFailure();
    SymbolTable symbols(module);
    SetVector<Operation *> fragments;
    for (func::FuncOp entry : entryPoints(module)) {
      for (RunOp run : llvm::make_early_inc_range(entry.getOps<RunOp>())) {
        auto fragment = symbols.lookup<func::FuncOp>(run.getFragment());
        fragments.insert(fragment);
        // A batch has at least one row, and the first replica's first slot gets it.
        inlineRun(run, fragment, layout->replicas > 1 || run.getSlot() > 0);
      }
      // Without a schedule, each total has one term.
      for (TotalOp total : llvm::make_early_inc_range(entry.getOps<TotalOp>())) {
        total.replaceAllUsesWith(Value(total.getInput()));
        total.erase();
      }
    }
    for (Operation *fragment : fragments)
      fragment->erase();
  }
};

} // namespace
} // namespace dtc
