#include "passes/Passes.h"
#include "passes/support/StepEditor.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_MERGEGRADIENTSPASS
#include "passes/Passes.h.inc"

namespace {

struct MergeGradients : impl::MergeGradientsPassBase<MergeGradients> {
  using Base::Base;

  void runOnOperation() override {
    if (steps < 1) {
      emitError(getOperation().getLoc(), "gradient_merge needs k_steps of at least 1");
      return signalPassFailure();
    }
    SymbolTable symbols(getOperation());
    auto step = StepEditor::open(symbols);
    if (failed(step))
      return signalPassFailure();
    if (average || steps == 1)
      return;

    TermBuilder term = buildAtEnd(step->function);
    for (const StepEditor::Gradient &gradient : step->gradients)
      step->replace(gradient, term(step->valueOf(gradient)) * static_cast<double>(steps));
  }
};

} // namespace
} // namespace dtc
