#include "passes/support/StepEditor.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

FailureOr<StepEditor> StepEditor::open(SymbolTable &symbols) {
  const auto function = findFunction(cast<ModuleOp>(symbols.getOp()), kStepFunction);
  if (failed(function))
    return failure();
  StepEditor step{.function = *function};
  for (const unsigned index : llvm::seq(step.function.getNumResults()))
    if (auto name = step.function.getResultAttrOfType<FlatSymbolRefAttr>(index, kGradientOfAttr))
      if (auto parameter = symbols.lookup<StateOp>(name.getAttr()))
        step.gradients.push_back({parameter, index});
  if (step.gradients.empty())
    return emitError(step.function.getLoc(), "@step returns no gradients: this pass belongs "
                                             "between dtc-autodiff and dtc-apply-optimizer");
  return step;
}

void StepEditor::consumeGradients() {
  BitVector erased(function.getNumResults());
  for (const Gradient &gradient : gradients)
    erased.set(gradient.resultIndex);
  returnOf(function)->eraseOperands(erased);
  (void)function.eraseResults(erased);
  gradients.clear();
}

bool isExcluded(StateOp parameter, ArrayRef<std::string> substrings) {
  return llvm::any_of(substrings,
                      [&](StringRef part) { return parameter.getSymName().contains(part); });
}

TotalOp totalBehind(Value gradient) {
  Operation *op = gradient.getDefiningOp();
  if (!op || isa<TotalOp, ReplicaSumOp>(op))
    return dyn_cast_or_null<TotalOp>(op);
  // Scalar factors may depend on other gradients. They come broadcast, or after the gradient.
  for (const Value operand : op->getOperands())
    if (shapeOf(operand) == shapeOf(gradient))
      if (const TotalOp total = totalBehind(operand))
        return total;
  return nullptr;
}

bool isLocal(Value gradient) {
  TotalOp total = totalBehind(gradient);
  return total && total.getLocal();
}

StateOp declareLike(SymbolTable &symbols, StateOp parameter, StringRef purpose) {
  StateOp state = declareState(symbols, Role::Optimizer, parameter.getSymName() + ":" + purpose,
                               parameter.getType(), Builder(parameter).getF64FloatAttr(0));
  state.setLike(parameter.getSymName());
  state->setLoc(parameter.getLoc());
  return state;
}

StateOp declareShadow(SymbolTable &symbols, StateOp parameter, StringRef purpose) {
  StateOp state = declareLike(symbols, parameter, purpose);
  state.setInitialAttr(state.getLikeAttr());
  return state;
}

void warnOfIdleExclusions(ModuleOp module, ArrayRef<std::string> substrings) {
  for (const std::string &part : substrings)
    if (llvm::none_of(module.getOps<StateOp>(), [&](StateOp state) {
          return (state.getRole() == Role::Parameter || state.getRole() == Role::Frozen) &&
                 isExcluded(state, part);
        }))
      emitWarning(module.getLoc())
          << "no parameter's name contains '" << part
          << "', so excluding it has no effect; exclusions are substrings, not patterns";
}

} // namespace dtc
