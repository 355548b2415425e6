#include "passes/analysis/BatchLayout.h"

#include "dialects/dist/Dist.h"
#include "dialects/train/Train.h"

using namespace mlir;

namespace dtc {

FailureOr<BatchLayout> BatchLayout::of(ModuleOp module) {
  auto batchSize = module->getAttrOfType<IntegerAttr>(train::kBatchSizeAttr);
  if (!batchSize)
    return emitError(module.getLoc(), "the batch size is not known: run dtc-build-step first");
  BatchLayout layout{.batchSize = batchSize.getInt(),
                     .replicas = dist::axisSize(module, dist::kDataAxis)};
  const int64_t rowsPerReplica = llvm::divideCeilSigned(layout.batchSize, layout.replicas);
  auto microBatchSize = module->getAttrOfType<IntegerAttr>(train::kMicroBatchSizeAttr);
  layout.microBatchSize = microBatchSize ? microBatchSize.getInt() : rowsPerReplica;
  layout.slots = llvm::divideCeilSigned(rowsPerReplica, layout.microBatchSize);
  return layout;
}

} // namespace dtc
