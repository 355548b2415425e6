#include "passes/Passes.h"
#include "passes/support/StepEditor.h"

#include <cmath>

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_CLIPPASS
#include "passes/Passes.h.inc"

namespace {

/// The norm of all gradients: as a metric, and as each kind of gradient is clipped by it.
struct GlobalNorms {
  Value reported;
  Value forShared;
  Value forLocal;
};

GlobalNorms globalNorms(TermBuilder &term, ValueRange shared, ValueRange local, double summands) {
  const auto norm = [&](ValueRange values) { return term.make<NormOp>(values); };
  if (shared.empty() || local.empty()) {
    const Value all = norm(shared.empty() ? local : shared);
    return {all, all, all};
  }
  const Term ofShared = norm(shared);
  const Term ofLocal = norm(local);
  // Shared gradients need one factor on all replicas, so theirs counts every replica's local ones.
  const Term ofAllLocal = sqrt(term.make<ReplicaSumOp>(Value(ofLocal * ofLocal), Value()));
  return {.reported = norm({ofShared, ofLocal}),
          .forShared = norm({ofShared, ofAllLocal}),
          .forLocal = norm({ofShared / std::sqrt(summands), ofLocal})};
}

struct Clip : impl::ClipPassBase<Clip> {
  using Base::Base;

  void runOnOperation() override {
    if (!llvm::is_contained({"none", "global_norm", "norm", "value"}, kind.getValue()) ||
        (kind != "none" && !(limit > 0)) || summands < 1) {
      emitError(
          getOperation().getLoc(),
          "a clip is none, or is global_norm, norm or value with a positive limit and summands");
      return signalPassFailure();
    }
    SymbolTable symbols(getOperation());
    auto step = StepEditor::open(symbols);
    if (failed(step))
      return signalPassFailure();

    TermBuilder term = buildAtEnd(step->function);
    SmallVector<Value> shared;
    SmallVector<Value> local;
    for (const StepEditor::Gradient &gradient : step->gradients)
      (isLocal(step->valueOf(gradient)) ? local : shared).push_back(step->valueOf(gradient));
    const GlobalNorms norms = globalNorms(term, shared, local, static_cast<double>(summands));
    addMetric(step->function, "grad_norm", norms.reported);
    for (const StepEditor::Gradient &gradient : step->gradients) {
      const Term value = term(step->valueOf(gradient));
      step->replace(gradient, isLocal(value) ? clip(value, norms.forLocal,
                                                    limit / std::sqrt(summands.getValue()))
                                             : clip(value, norms.forShared, limit));
    }
    eraseDeadOps(step->function);
  }

  Value clip(Term gradient, Value globalNorm, double bound) {
    TermBuilder &term = gradient.builder();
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
