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

} // namespace dtc
