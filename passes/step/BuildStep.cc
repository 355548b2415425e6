#include "passes/Passes.h"
#include "passes/step/Statistics.h"
#include "passes/support/StepParts.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_BUILDSTEPPASS
#include "passes/Passes.h.inc"

namespace {

constexpr int64_t kMaxBatchSize = int64_t{1} << 31;
/// With rows counted. No offset or byte count can then overflow.
constexpr int64_t kMaxBatchElements = int64_t{1} << 56;

LogicalResult checkSizes(ModuleOp module, int64_t batchSize) {
  if (batchSize < 1 || batchSize > kMaxBatchSize)
    return emitError(module.getLoc()) << "batch_size must lie between 1 and " << kMaxBatchSize;
  if (batchSize > kMaxTrackedRows &&
      module.walk([](TrackOp) { return WalkResult::interrupt(); }).wasInterrupted())
    return emitError(module.getLoc())
           << "with running statistics, batch_size must be at most " << kMaxTrackedRows;
  const auto check = [&](Operation *op, Type type) -> WalkResult {
    const ArrayRef<int64_t> shape = cast<ShapedType>(type).getShape();
    if (!hasRows(shape) || countElements(shape) <= kMaxBatchElements / batchSize)
      return WalkResult::advance();
    return emitError(op->getLoc())
           << type << " is too large: with " << batchSize << " rows it has more than 2^56 elements";
  };
  return failure(module
                     .walk([&](Operation *op) {
                       if (auto input = dyn_cast<InputOp>(op))
                         return check(op, input.getType());
                       for (const Type type : op->getResultTypes())
                         if (check(op, type).wasInterrupted())
                           return WalkResult::interrupt();
                       return WalkResult::advance();
                     })
                     .wasInterrupted());
}

/// A copy of the model that returns what `results` makes of its loss and weight.
func::FuncOp deriveFragment(SymbolTable &symbols, func::FuncOp model, StringRef name,
                            function_ref<SmallVector<Value>(Term loss, Term weight)> results) {
  func::FuncOp fragment = cloneFragment(symbols, model, name);
  TermBuilder term = buildAtEnd(fragment);
  const OperandRange returned = returnOf(fragment)->getOperands();
  setResults(fragment, results(term(returned[0]), term(returned[1])));
  eraseDeadOps(fragment);
  return fragment;
}

/// 0 for a weight of 0. Any other weight that is not positive is a mistake, which NaN makes known.
Term lossIfUncounted(Term weight) {
  return select(equal(weight, 0), weight, std::numeric_limits<double>::quiet_NaN());
}

void buildStep(SymbolTable &symbols, func::FuncOp model, int64_t batchSize) {
  auto forward = deriveFragment(symbols, model, "forward", [](Term loss, Term weight) {
    const Term total =
        loss.with(loss.builder().getBlock()->addArgument(weight.type(), loss.builder().getLoc()));
    const Term counts = weight > 0;
    return SmallVector<Value>{
        select(counts, loss * select(counts, weight / total, 0), lossIfUncounted(weight))};
  });
  forward.walk([](Modal op) { op.enterTraining(); });
  // Only training moves statistics.
  model.walk([](TrackOp track) { track.erase(); });
  auto weigh = deriveFragment(symbols, model, "weight",
                              [](Term, Term weight) { return SmallVector<Value>{weight}; });

  func::FuncOp step = addFunction(symbols, kStepFunction, model.getLoc());
  TermBuilder term = buildAtEnd(step);
  const Value weight = runAndTotal(term, weigh).front();
  addMetric(step, "loss", runAndTotal(term, forward, weight).front());
  addMetric(step, "weight", weight);
  const StateOp counter = stepCounter(symbols);
  commit(step, {{counter, term.make<ReadOp>(counter) + 1}});
  trackStatistics(symbols, *findForwardRun(step), batchSize);
}

void buildEval(SymbolTable &symbols, func::FuncOp model) {
  model.walk([](Stochastic op) {
    op.setRate(0);
    op.getRandomKeyMutable().clear();
  });
  auto evaluate = deriveFragment(symbols, model, "evaluate", [](Term loss, Term weight) {
    return SmallVector<Value>{select(weight > 0, loss * weight, lossIfUncounted(weight)), weight};
  });

  func::FuncOp eval = addFunction(symbols, kEvalFunction, model.getLoc());
  TermBuilder term = buildAtEnd(eval);
  const Terms totals = runAndTotal(term, evaluate);
  addMetric(eval, "loss", select(totals[1] > 0, totals[0] / totals[1], totals[0]));
  addMetric(eval, "weight", totals[1]);
}

struct BuildStep : impl::BuildStepPassBase<BuildStep> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto model = findFunction(module, kModelFunction);
    if (failed(model) || failed(checkSizes(module, batchSize)))
      return signalPassFailure();
    module->setAttr(kBatchSizeAttr, Builder(module).getI64IntegerAttr(batchSize));

    if (model->getNumResults() == 1) {
      TermBuilder term = buildAtEnd(*model);
      setResults(*model, {returnOf(*model)->getOperand(0), term.rows()});
    }
    SymbolTable symbols(module);
    buildStep(symbols, *model, batchSize);
    buildEval(symbols, *model);
    symbols.erase(*model);
  }
};

} // namespace
} // namespace dtc
