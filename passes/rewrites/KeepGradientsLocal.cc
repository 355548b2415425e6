#include "passes/Passes.h"
#include "passes/support/StepEditor.h"
#include "passes/support/StepParts.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_KEEPGRADIENTSLOCALPASS
#include "passes/Passes.h.inc"

namespace {

/// Turns a replica's share of the batch's mean into the mean over its own micro-batches.
FailureOr<Term> batchOverOwnWeight(func::FuncOp step, TermBuilder &term) {
  const auto weight = findMetric(step, "weight");
  if (failed(weight))
    return failure();
  auto whole = weight->getDefiningOp<TotalOp>();
  if (!whole)
    return emitError(step.getLoc(), "expected @step as dtc-build-step leaves it");
  auto own = cast<TotalOp>(OpBuilder(whole).clone(*whole));
  own.setLocal(true);
  return select(term(own) > 0, term(whole) / term(own), 0);
}

struct KeepGradientsLocal : impl::KeepGradientsLocalPassBase<KeepGradientsLocal> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(keepLocal()))
      signalPassFailure();
  }

  LogicalResult keepLocal() {
    const Location location = getOperation().getLoc();
    if ((strategy != "dgc" && strategy != "localsgd") || replicas < 1)
      return emitError(location, "gradients stay local for dgc or localsgd, on 1 or more replicas");
    SymbolTable symbols(getOperation());
    auto step = StepEditor::open(symbols);
    if (failed(step))
      return failure();

    TermBuilder term = buildAtEnd(step->function);
    const auto factor = chooseFactor(step->function, term);
    if (failed(factor))
      return failure();
    for (const StepEditor::Gradient &gradient : step->gradients) {
      const Term value = term(step->valueOf(gradient));
      if (strategy == "dgc" && !isCompressible(value.type()))
        continue;
      TotalOp total = totalBehind(value);
      if (!total || total.getLocal())
        return emitError(location, "dtc-keep-gradients-local runs once, on dtc-autodiff's totals");
      total.setLocal(true);
      if (replicas > 1)
        step->replace(gradient, value * factor->cast(value.element()));
    }
    eraseDeadOps(step->function);
    return success();
  }

  FailureOr<Term> chooseFactor(func::FuncOp step, TermBuilder &term) {
    if (strategy == "dgc")
      return term.scalar(static_cast<double>(replicas), term.getF32Type());
    return batchOverOwnWeight(step, term);
  }

  bool isCompressible(RankedTensorType type) {
    return type.getElementType().isF32() && type.getNumElements() >= minElements;
  }
};

} // namespace
} // namespace dtc
