#include "passes/support/StepParts.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

SmallVector<Write> writesOf(func::FuncOp function, SymbolTable &symbols) {
  SmallVector<Write> writes;
  if (auto commit = dyn_cast_or_null<CommitOp>(returnOf(function)->getPrevNode()))
    for (auto [name, value] :
         llvm::zip(commit.getStates().getAsRange<FlatSymbolRefAttr>(), commit->getOpOperands()))
      writes.push_back({symbols.lookup<StateOp>(name.getAttr()), &value});
  return writes;
}

FailureOr<Value> findMetric(func::FuncOp function, StringRef name) {
  for (const unsigned index : llvm::seq(function.getNumResults()))
    if (auto label = function.getResultAttrOfType<StringAttr>(index, kMetricAttr);
        label && label == name)
      return returnOf(function)->getOperand(index);
  return emitError(function.getLoc())
         << "@" << function.getName() << " has no metric '" << name << "'";
}

FailureOr<RunOp> findForwardRun(func::FuncOp step) {
  auto total =
      step.getNumResults() ? returnOf(step)->getOperand(0).getDefiningOp<TotalOp>() : TotalOp();
  auto run = total ? total.getInput().getDefiningOp<RunOp>() : RunOp();
  if (!run || total.getInput() != run.getResult(0) ||
      !llvm::all_of(run->getUsers(), llvm::IsaPred<TotalOp>))
    return emitError(step.getLoc(), "expected @step as dtc-build-step leaves it");
  return run;
}

StateOp declareUpdateScalar(SymbolTable &symbols, StringRef name, TypedAttr initial) {
  return declareState(symbols, Role::Optimizer, kReservedPrefix + name,
                      RankedTensorType::get({}, initial.getType()), initial);
}

} // namespace dtc
