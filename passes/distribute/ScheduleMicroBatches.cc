#include "passes/Passes.h"
#include "passes/analysis/BatchLayout.h"
#include "passes/support/Functions.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_SCHEDULEMICROBATCHESPASS
#include "passes/Passes.h.inc"

namespace {

constexpr int64_t kMaxSlots = 4096;

bool isTotalled(Value result) { return llvm::any_of(result.getUsers(), llvm::IsaPred<TotalOp>); }

/// A fragment's runs in the slots after the first, which add its totalled results to running sums.
class AccumulatingRuns {
public:
  AccumulatingRuns(RunOp first, SymbolTable &symbols) : first(first) {
    auto original = symbols.lookup<func::FuncOp>(first.getFragment());
    fragment = cloneFragment(symbols, original, original.getName() + ".accumulate");
    TermBuilder term = buildAtEnd(fragment);
    for (auto [result, returned] :
         llvm::zip(first.getResults(), returnOf(fragment)->getOpOperands())) {
      tied.push_back(isTotalled(result) ? int64_t{fragment.front().getNumArguments()} : -1);
      if (tied.back() >= 0)
        returned.set(term.make<AccumulateOp>(
            fragment.front().addArgument(result.getType(), result.getLoc()), returned.get()));
    }
    updateType(fragment);
  }

  /// `latest` maps each result of the first slot's runs to its newest counterpart.
  void append(OpBuilder &builder, int64_t slot, IRMapping &latest) {
    SmallVector<Value> operands(first.getInputs());
    for (auto [result, operand] : llvm::zip(first.getResults(), tied))
      if (operand >= 0)
        operands.push_back(result);
    for (Value &operand : operands)
      operand = latest.lookupOrDefault(operand);
    auto run = builder.create<RunOp>(first.getLoc(), first.getResultTypes(), fragment.getName(),
                                     slot, operands, builder.getDenseI64ArrayAttr(tied));
    latest.map(first.getResults(), run.getResults());
  }

private:
  RunOp first;
  func::FuncOp fragment;
  SmallVector<int64_t> tied;
};

/// Neighbouring runs, which one micro-batch goes through without waiting for the others.
SmallVector<SmallVector<RunOp>> findPhases(func::FuncOp entry) {
  SmallVector<SmallVector<RunOp>> phases;
  for (RunOp run : entry.getOps<RunOp>()) {
    if (!isa_and_nonnull<RunOp>(run->getPrevNode()))
      phases.emplace_back();
    phases.back().push_back(run);
  }
  return phases;
}

void schedule(func::FuncOp entry, int64_t slots, SymbolTable &symbols) {
  IRMapping latest;
  if (slots > 1) {
    for (const SmallVector<RunOp> &phase : findPhases(entry)) {
      auto later =
          llvm::map_to_vector(phase, [&](RunOp run) { return AccumulatingRuns(run, symbols); });
      OpBuilder builder(phase.back()->getNextNode());
      for (const int64_t slot : llvm::seq<int64_t>(1, slots))
        for (AccumulatingRuns &runs : later)
          runs.append(builder, slot, latest);
    }
  }
  for (TotalOp total : llvm::make_early_inc_range(entry.getOps<TotalOp>())) {
    total.replaceAllUsesWith(latest.lookupOrDefault(Value(total.getInput())));
    total.erase();
  }
}

struct ScheduleMicroBatches : impl::ScheduleMicroBatchesPassBase<ScheduleMicroBatches> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    const auto layout = chooseLayout(module);
    if (failed(layout))
      return signalPassFailure();
    SymbolTable symbols(module);
    for (const func::FuncOp entry : entryPoints(module))
      schedule(entry, layout->slots, symbols);
  }

  FailureOr<BatchLayout> chooseLayout(ModuleOp module) {
    if (size < 0 || module->hasAttr(kMicroBatchSizeAttr))
      return emitError(module.getLoc(),
                       "micro-batches are scheduled once, with a size of at least 0");
    const auto whole = BatchLayout::of(module);
    if (failed(whole))
      return failure();
    const int64_t rows =
        size == 0 ? whole->microBatchSize : std::min<int64_t>(size, whole->batchSize);
    module->setAttr(kMicroBatchSizeAttr, Builder(module).getI64IntegerAttr(rows));
    const auto layout = BatchLayout::of(module);
    if (layout->slots > kMaxSlots)
      return emitError(module.getLoc()) << "a replica would run " << layout->slots
                                        << " micro-batches in a step, and the limit is "
                                        << kMaxSlots << "; raise micro_batch_size";
    if (const int64_t count = llvm::divideCeilSigned(layout->batchSize, rows);
        count < layout->replicas)
      emitWarning(module.getLoc())
          << "only " << count << " of the " << layout->replicas
          << " replicas ever get rows, since a batch makes no more micro-batches; "
             "under LocalSGD the idle ones still count in the average";
    return layout;
  }
};

} // namespace
} // namespace dtc
