// The passes that keep fp16 gradients in range. They meet at the scale's state and at the metric
// that says whether a step overflowed.

#include "passes/Passes.h"
#include "passes/support/StepEditor.h"
#include "passes/support/StepParts.h"

#include <limits>

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_SCALELOSSPASS
#define GEN_PASS_DEF_UNSCALEGRADIENTSPASS
#define GEN_PASS_DEF_SKIPOVERFLOWSPASS
#include "passes/Passes.h.inc"

namespace {

constexpr StringLiteral kScaleState = "dtc.loss_scale";
constexpr StringLiteral kSkippedMetric = "skipped";
constexpr double kInfinity = std::numeric_limits<double>::infinity();

LogicalResult checkScale(Location location, double scale) {
  using Limits = std::numeric_limits<float>;
  if (scale >= Limits::min() && scale <= Limits::max())
    return success();
  return emitError(location, "init_loss_scaling must be a positive fp32 number");
}

/// A fixed scale is no state, so a job that resumes with another one gets it.
Term currentScale(TermBuilder &term, StateOp dynamic, double fixed) {
  return dynamic ? term.make<ReadOp>(dynamic) : term.scalar(fixed, term.getF32Type());
}

StateOp declareCounter(SymbolTable &symbols, const Twine &name, TypedAttr initial) {
  return declareState(symbols, Role::Counter, name, RankedTensorType::get({}, initial.getType()),
                      initial);
}

struct ScaleLoss : impl::ScaleLossPassBase<ScaleLoss> {
  using Base::Base;

  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    const auto forward = findForward(symbols);
    if (failed(forward) || failed(checkScale(getOperation().getLoc(), scale)))
      return signalPassFailure();
    TermBuilder term = buildAtEnd(*forward);
    const StateOp state = dynamic ? declareCounter(symbols, kScaleState,
                                                   term.getF32FloatAttr(static_cast<float>(scale)))
                                  : StateOp();
    OpOperand &loss = returnOf(*forward)->getOpOperand(0);
    loss.set(term.make<ScaleGradientOp>(loss.get(), Value(currentScale(term, state, scale))));
  }

  FailureOr<func::FuncOp> findForward(SymbolTable &symbols) {
    auto step = findFunction(getOperation(), kStepFunction);
    if (failed(step))
      return failure();
    if (symbols.lookup(kScaleState))
      return emitError(step->getLoc(), "expected @step as dtc-build-step leaves it");
    FailureOr<RunOp> run = findForwardRun(*step);
    if (failed(run))
      return failure();
    return symbols.lookup<func::FuncOp>(run->getFragment());
  }
};

struct UnscaleGradients : impl::UnscaleGradientsPassBase<UnscaleGradients> {
  using Base::Base;

  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    auto step = StepEditor::open(symbols);
    if (failed(step) || failed(checkOptions()))
      return signalPassFailure();

    TermBuilder term = buildAtEnd(step->function);
    auto state = symbols.lookup<StateOp>(kScaleState);
    const Term used = currentScale(term, state, scale);
    const Term inverse = 1 / used;
    SmallVector<Value> unscaled;
    for (const StepEditor::Gradient &gradient : step->gradients) {
      const Term scaled = term(step->valueOf(gradient));
      step->replace(gradient, unscaled.emplace_back(scaled * inverse.cast(scaled.element())));
    }

    // The clip needs this very norm, so the test costs nothing. A gradient may be a replica's own.
    const Term finite = term.make<NormOp>(unscaled) < kInfinity;
    const Value here = finite.apply<NotOp>().cast(term.getF32Type());
    const Term overflow = term.make<ReplicaSumOp>(here, Value()) > 0;
    addMetric(step->function, "loss_scale", used);
    addMetric(step->function, kSkippedMetric, overflow.cast(term.getF32Type()));
    if (state)
      moveScale(symbols, step->function, state, used, overflow);
  }

  void moveScale(SymbolTable &symbols, func::FuncOp step, StateOp state, Term used, Term overflow) {
    TermBuilder &term = used.builder();
    SmallVector<std::pair<StateOp, Value>> writes;
    // Counts the steps in a row on which `holds` does. Says when they reach the period.
    const auto streak = [&](StringRef name, Term holds, int64_t period) {
      const StateOp counter =
          declareCounter(symbols, kReservedPrefix + name, term.getI64IntegerAttr(0));
      const Term length = select(holds, term.make<ReadOp>(counter) + 1, 0);
      const Term complete = length >= term.integers(period).at(0);
      writes.emplace_back(counter, select(complete, 0, length));
      return complete;
    };
    const Term grows = streak("good_steps", overflow.apply<NotOp>(), growthPeriod);
    const Term shrinks = streak("bad_steps", overflow, backoffPeriod);
    const Term raised = used * growth.getValue();
    const Term lowered = maximum(used * backoff.getValue(), 1);
    writes.emplace_back(
        state, select(shrinks, lowered, select(grows & (raised < kInfinity), raised, used)));
    commit(step, writes);
  }

  LogicalResult checkOptions() {
    const Location location = getOperation().getLoc();
    if (growthPeriod < 1 || backoffPeriod < 1)
      return emitError(location, "incr_every_n_steps and decr_every_n_nan_or_inf must be positive");
    if (!(growth >= 1 && backoff > 0 && backoff <= 1))
      return emitError(location,
                       "incr_ratio must be at least 1, and decr_ratio must lie in (0, 1]");
    return checkScale(location, scale);
  }
};

struct SkipOverflows : impl::SkipOverflowsPassBase<SkipOverflows> {
  using Base::Base;

  void runOnOperation() override {
    auto step = findFunction(getOperation(), kStepFunction);
    if (failed(step))
      return signalPassFailure();
    const auto skipped = findMetric(*step, kSkippedMetric);
    if (failed(skipped))
      return signalPassFailure();

    // Selects, not a branch, so that they fuse into the optimizer's kernels.
    TermBuilder term = buildAtEnd(*step);
    const Term skips = [&] {
      const OpBuilder::InsertionGuard guard(term);
      term.setInsertionPointAfterValue(*skipped);
      return term(*skipped) > 0;
    }();
    SymbolTable symbols(getOperation());
    for (auto [state, value] : writesOf(*step, symbols)) {
      if (state.getRole() == Role::Counter)
        continue;
      const Term old = term.make<ReadOp>(state);
      value->set(select(skips.broadcast(old.shape(), {}), old, term(value->get())));
    }
  }
};

} // namespace
} // namespace dtc
