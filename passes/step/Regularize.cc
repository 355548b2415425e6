#include "passes/Passes.h"
#include "passes/support/StepEditor.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_REGULARIZEPASS
#include "passes/Passes.h.inc"

namespace {

struct Regularize : impl::RegularizePassBase<Regularize> {
  using Base::Base;

  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    auto step = StepEditor::open(symbols);
    if (failed(step))
      return signalPassFailure();
    warnOfIdleExclusions(getOperation(), exclude);
    if (l1 == 0 && l2 == 0)
      return;

    TermBuilder term = buildAtEnd(step->function);
    for (const StepEditor::Gradient &gradient : step->gradients) {
      if (isExcluded(gradient.parameter, exclude))
        continue;
      const Value parameter = term.make<ReadOp>(gradient.parameter);
      step->replace(gradient, term.make<RegularizeOp>(step->valueOf(gradient), parameter,
                                                      l1.getValue(), l2.getValue()));
    }
  }
};

} // namespace
} // namespace dtc
