#include "compiler/interpreter/checks/Checks.h"
#include "compiler/interpreter/checks/Harness.h"

using namespace mlir;

namespace dtc::interpreter {

#define GEN_PASS_DEF_CHECKMEANINGPASS
#include "compiler/interpreter/checks/Checks.h.inc"

namespace {

/// For a model that has no step yet.
constexpr int64_t kDefaultBatchSize = 5;

struct CheckMeaningPass : impl::CheckMeaningPassBase<CheckMeaningPass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(check(getOperation())))
      signalPassFailure();
  }

  LogicalResult check(ModuleOp module) {
    if (pipeline.empty())
      return emitError(module.getLoc(), "dtc-check-meaning needs a pipeline");
    OwningOpRef<ModuleOp> original = module.clone();
    if (failed(interpreter::runPipeline(module, pipeline)))
      return failure();

    int64_t batchSize = batchSizeOf(module).value_or(kDefaultBatchSize);
    OwningOpRef<ModuleOp> before = runnableCopy(*original, batchSize);
    OwningOpRef<ModuleOp> after = before ? runnableCopy(module, batchSize) : nullptr;
    if (!after)
      return failure();
    std::unique_ptr<Interpreter> expected = Interpreter::create(*before);
    std::unique_ptr<Interpreter> actual = expected ? Interpreter::create(*after) : nullptr;
    if (!actual)
      return failure();
    return compareTraining(*before, *expected, *actual, toleranceFor(module, tolerance), seed);
  }
};

} // namespace
} // namespace dtc::interpreter
