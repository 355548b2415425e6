#include "passes/recompute/Fragments.h"

#include "passes/support/Functions.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc::recompute {
namespace {

RunOp rerun(RunOp old, func::FuncOp fragment, ValueRange inputs) {
  return OpBuilder(old).create<RunOp>(old.getLoc(), fragment.getResultTypes(), fragment.getName(),
                                      old.getSlot(), inputs, nullptr);
}

} // namespace

FailureOr<Fragments> Fragments::find(ModuleOp module) {
  auto step = findFunction(module, kStepFunction);
  if (failed(step))
    return failure();
  for (RunOp second : step->getOps<RunOp>()) {
    auto first = dyn_cast_or_null<RunOp>(second->getPrevNode());
    if (first &&
        llvm::equal(first.getResults().take_back(second.getNumOperands()), second.getInputs()))
      return Fragments{module.lookupSymbol<func::FuncOp>(first.getFragment()),
                       module.lookupSymbol<func::FuncOp>(second.getFragment()), first, second};
  }
  return emitError(step->getLoc(), "expected @step as dtc-autodiff leaves it");
}

SmallVector<Value> Fragments::saved() {
  return returnOf(forward)->getOperands().take_back(backwardRun.getNumOperands());
}

void Fragments::setSaved(ValueRange values) {
  const unsigned own = forwardRun.getNumResults() - backwardRun.getNumOperands();
  returnOf(forward)->setOperands(own, backwardRun.getNumOperands(), values);
  updateType(forward);
  updateType(backward);

  RunOp first = rerun(forwardRun, forward, forwardRun.getInputs());
  RunOp second = rerun(backwardRun, backward, first.getResults().drop_front(own));
  backwardRun.replaceAllUsesWith(second.getResults());
  forwardRun.getResults().take_front(own).replaceAllUsesWith(first.getResults().take_front(own));
  std::exchange(backwardRun, second).erase();
  std::exchange(forwardRun, first).erase();
}

Value sourceOf(Value value) {
  while (value.getDefiningOp() && value.getDefiningOp()->hasTrait<View>())
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

bool isAlwaysKept(Value value) {
  const bool isKeys = typeOf(value).getElementType().isInteger(64) && !hasRows(shapeOf(value));
  return !isFree(value) && (isa<BlockArgument>(value) || rankOf(value) == 0 || isKeys ||
                            value.getDefiningOp<HandoffOp>());
}

} // namespace dtc::recompute
