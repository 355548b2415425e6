#include "passes/recompute/Recompute.h"

#include "passes/recompute/Budget.h"

#include "mlir/Pass/PassRegistry.h"

using namespace mlir;
using namespace dtc::recompute;

namespace dtc {

#define GEN_PASS_DEF_RECOMPUTEPASS
#include "passes/Passes.h.inc"

namespace {

struct Recompute : impl::RecomputePassBase<Recompute> {
  using Base::Base;

  void runOnOperation() override {
    const FailureOr<Fragments> fragments = Fragments::find(getOperation());
    if (failed(fragments))
      return signalPassFailure();
    const FailureOr<Plan> plan = choosePlan(*fragments);
    if (failed(plan))
      return signalPassFailure();
    applyPlan(*fragments, *plan, offload);
  }

  FailureOr<Plan> choosePlan(Fragments fragments) {
    const Location location = fragments.forward.getLoc();
    if (memoryBudget != 0 && !checkpoints.empty())
      return emitError(location, "give checkpoints or a memory_budget, but not both");
    if (memoryBudget != 0)
      return searchPlan(fragments);
    if (!checkpoints.empty())
      return planByNames(fragments, llvm::to_vector(checkpoints));
    if (std::optional<Plan> plan = planByLayers(fragments))
      return std::move(*plan);
    return emitError(location, "the model has no layers to recompute; put each layer in "
                               "a scope, name the values to keep, or give a memory_budget");
  }

  FailureOr<Plan> searchPlan(Fragments fragments) {
    PassManager rest(getOperation()->getName());
    rest.enableVerifier(false);
    std::string complaint;
    llvm::raw_string_ostream stream(complaint);
    if (addRest)
      addRest(rest);
    else if (!pipeline.empty() && failed(parsePassPipeline(pipeline, rest, stream)))
      return emitError(getOperation().getLoc(), "cannot parse the pipeline: ") << complaint;
    return planByBudget(fragments, memoryBudget, offload, rest);
  }

  /// The option gets their text too, so that a dump of this pass can be replayed.
  void setRest(std::function<void(OpPassManager &)> add) {
    addRest = std::move(add);
    if (memoryBudget == 0)
      return;
    OpPassManager rest(ModuleOp::getOperationName());
    addRest(rest);
    llvm::raw_string_ostream text(pipeline);
    llvm::interleave(
        rest.getPasses(), text, [&](Pass &pass) { pass.printAsTextualPipeline(text); }, ",");
  }

  std::function<void(OpPassManager &)> addRest;
};

} // namespace

std::unique_ptr<Pass> createRecomputePass(RecomputePassOptions options,
                                          std::function<void(OpPassManager &)> addRest) {
  auto pass = std::make_unique<Recompute>(std::move(options));
  pass->setRest(std::move(addRest));
  return pass;
}

} // namespace dtc
