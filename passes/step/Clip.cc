#include "passes/Passes.h"
#include "passes/support/StepEditor.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_CLIPPASS
#include "passes/Passes.h.inc"

namespace {

struct Clip : impl::ClipPassBase<Clip> {
  using Base::Base;

  void runOnOperation() override {
    if (!llvm::is_contained({"none", "global_norm", "norm", "value"}, kind.getValue()) ||
        (kind != "none" && !(limit > 0))) {
      emitError(getOperation().getLoc(),
                "a clip is none, or is global_norm, norm or value with a positive limit");
      return signalPassFailure();
    }
    SymbolTable symbols(getOperation());
    auto step = StepEditor::open(symbols);
    if (failed(step))
      return signalPassFailure();

    TermBuilder term = buildAtEnd(step->function);
    const Value globalNorm = term.make<NormOp>(llvm::map_to_vector(
        step->gradients, [&](const auto &gradient) { return step->valueOf(gradient); }));
    addMetric(step->function, "grad_norm", globalNorm);
    for (const StepEditor::Gradient &gradient : step->gradients)
      step->replace(gradient, clip(term(step->valueOf(gradient)), globalNorm));
  }

  Value clip(Term gradient, Value globalNorm) {
    TermBuilder &term = gradient.builder();
    const double bound = limit;
    if (kind == "none")
      return gradient;
    if (kind == "value")
      return minimum(maximum(gradient, -bound), bound);
    const Value norm = kind == "norm" ? term.make<NormOp>(ValueRange{gradient}) : globalNorm;
    return term.make<ClipOp>(Value(gradient), norm, bound);
  }
};

} // namespace
} // namespace dtc
