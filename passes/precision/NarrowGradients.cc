#include "passes/Passes.h"
#include "passes/precision/Casts.h"
#include "passes/support/StepEditor.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_NARROWGRADIENTSPASS
#include "passes/Passes.h.inc"

namespace {

void narrow(TotalOp total, Type low) {
  TermBuilder term(total.getLoc(), total);
  Term sum = term.make<TotalOp>(total.getInput(), /*local=*/true).cast(low);
  if (!total.getLocal())
    sum = term.make<ReplicaSumOp>(Value(sum), Value());
  total.replaceAllUsesWith(Value(sum.cast(total.getType().getElementType())));
  total.erase();
}

struct NarrowGradients : impl::NarrowGradientsPassBase<NarrowGradients> {
  using Base::Base;

  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    auto step = StepEditor::open(symbols);
    const auto low = parseLowType(getOperation().getLoc(), dtype);
    if (failed(step) || failed(low))
      return signalPassFailure();
    for (const StepEditor::Gradient &gradient : step->gradients) {
      const TotalOp total = totalBehind(step->valueOf(gradient));
      if (!total) {
        emitError(step->function.getLoc(),
                  "dtc-narrow-gradients runs once, on dtc-autodiff's totals");
        return signalPassFailure();
      }
      narrow(total, *low);
    }
  }
};

} // namespace
} // namespace dtc
