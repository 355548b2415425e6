#include "passes/Passes.h"

#include "mlir/IR/AttrTypeSubElements.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_LOCALIZEPASS
#include "passes/Passes.h.inc"

namespace {

bool isSplit(RankedTensorType type) {
  auto placement = dyn_cast_or_null<dist::PlacementAttr>(type.getEncoding());
  return placement && llvm::any_of(placement.getAxes(), [](dist::AxisPlacementAttr axis) {
           return axis.getKind() == dist::Kind::Split;
         });
}

struct Localize : impl::LocalizePassBase<Localize> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    // Sums over replicas remain only if there is just one.
    module.walk([](Operation *op) {
      if (isa<dist::AsPartialOp, ReplicaSumOp>(op)) {
        op->getResult(0).replaceAllUsesWith(op->getOperand(0));
        op->erase();
      }
    });
    if (!module->hasAttr(dist::kMeshAttr))
      return;

    AttrTypeReplacer replacer;
    replacer.addReplacement([&](RankedTensorType type) -> Type {
      if (isSplit(type)) {
        emitError(module.getLoc()) << "split tensors are not supported yet: " << type;
        signalPassFailure();
      }
      return type.dropEncoding();
    });
    replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                          /*replaceTypes=*/true);
    module->setAttr(dist::kLocalAttr, UnitAttr::get(&getContext()));
  }
};

} // namespace
} // namespace dtc
