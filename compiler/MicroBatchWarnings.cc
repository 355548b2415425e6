#include "compiler/MicroBatchWarnings.h"

#include "compiler/Compilation.h"
#include "compiler/RowCoupling.h"
#include "compiler/job/MicroBatches.h"
#include "passes/support/Functions.h"

#include "mlir/Transforms/Passes.h"

namespace dtc::compiler {
namespace {

void warnOfLoneValues(mlir::func::FuncOp model) {
  model.walk([](train::BatchNormOp norm) {
    const llvm::ArrayRef<int64_t> lines = train::shapeOf(norm.getInput()).drop_back();
    if (!train::hasRows(lines) || train::countElements(lines) > 1)
      return mlir::WalkResult::advance();
    emitWarning(norm.getLoc(), "this batch norm sees one value of each channel, and so gives only "
                               "its bias; raise train.micro_batch_size above 1");
    return mlir::WalkResult::interrupt();
  });
}

} // namespace

void warnOfMicroBatches(const Job &given, const PreparedJob &job, const CompileOptions &options) {
  const std::int64_t size = job.settings.microBatchSize;
  const bool isPipelinesChoice = !givenMicroBatchSize(given) && !givenMicroBatchCount(given) &&
                                 size * job.settings.replicas < job.settings.batchSize;
  if (size > 1 && !isPipelinesChoice)
    return;

  Compilation compilation(job, {.onWarning = options.onWarning});
  // The loss and its weight may each read the labels.
  compilation.run([](mlir::PassManager &passes) { passes.addPass(mlir::createCSEPass()); });
  const auto model = compilation.module().lookupSymbol<mlir::func::FuncOp>(train::kModelFunction);
  if (size == 1)
    warnOfLoneValues(model);
  if (const auto coupling = isPipelinesChoice ? findRowCoupling(model) : std::nullopt)
    emitWarning(coupling->location)
        << "the pipeline has chosen a train.micro_batch_size of " << size
        << ", and the result may depend on that, since " << coupling->cause << "; set it yourself";
  compilation.diagnostics().check(mlir::success());
}

} // namespace dtc::compiler
