#include "compiler/check/Probes.h"

#include "passes/support/OpFacts.h"
#include "passes/support/StepEditor.h"
#include "passes/support/StepParts.h"
#include "runtime/check/Trace.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc::compiler {
namespace {

struct KeepGradients : PassWrapper<KeepGradients, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(KeepGradients)

  explicit KeepGradients(bool swaps) : swaps(swaps) {}
  StringRef getArgument() const override { return "dtc-keep-gradients"; }

  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    auto step = StepEditor::open(symbols);
    if (failed(step))
      return signalPassFailure();
    TermBuilder term = buildAtEnd(step->function);
    SmallVector<std::pair<StateOp, Value>> writes;
    for (const StepEditor::Gradient &gradient : step->gradients) {
      const Value own = step->valueOf(gradient);
      StateOp state = declareLike(symbols, gradient.parameter, runtime::kGradientSuffix.substr(1));
      // Counters are written even in a step that overflows.
      state.setRole(Role::Counter);
      state.setPerReplica(isLocal(own));
      writes.emplace_back(state, own);
      if (!swaps)
        continue;
      // Later passes look behind a gradient for its total, so this select is left to fold later.
      const Value always = term.filled(1, typeOf(own).clone(term.getI1Type()));
      step->replace(gradient, term.create<SelectOp>(always, Value(term.make<ReadOp>(state)), own));
    }
    commit(step->function, writes);
  }

  bool swaps;
};

bool makesActivation(Operation &op) {
  return op.getNumResults() > 0 && isa<FloatType>(typeOf(op.getResult(0)).getElementType()) &&
         hasRows(shapeOf(op.getResult(0))) && !isFree(op.getResult(0)) && !isa<HandoffOp>(op);
}

StringAttr labelOf(Operation &op) {
  StringAttr label;
  op.getLoc()->walk([&](Location part) {
    auto named = dyn_cast<NameLoc>(part);
    if (!label && named && named.getName().getValue().starts_with(runtime::kActivationPrefix))
      label = named.getName();
    return WalkResult::advance();
  });
  return label;
}

struct MeasureActivations : PassWrapper<MeasureActivations, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(MeasureActivations)

  StringRef getArgument() const override { return "dtc-measure-activations"; }

  void runOnOperation() override {
    const auto step = findFunction(getOperation(), kStepFunction);
    const auto loss = failed(step) ? FailureOr<Value>() : findMetric(*step, "loss");
    if (failed(loss))
      return signalPassFailure();
    auto run = totalBehind(*loss).getInput().getDefiningOp<RunOp>();
    auto forward = getOperation().lookupSymbol<func::FuncOp>(run.getFragment());

    // What a pass makes of an op shares its label, and the last of that has its result.
    llvm::MapVector<StringAttr, Value> activations;
    for (Operation &op : forward.front())
      if (const StringAttr label = labelOf(op); label && makesActivation(op))
        activations[label] = op.getResult(0);
    for (const Value activation : llvm::make_second_range(activations)) {
      TermBuilder term(activation.getLoc(), activation.getDefiningOp()->getNextNode());
      const Term wide = term(activation).cast(term.getF32Type());
      returnOf(forward)->insertOperands(returnOf(forward)->getNumOperands(),
                                        Value((wide * wide).sumAll()));
    }
    updateType(forward);

    TermBuilder end = buildAtEnd(*step);
    for (auto [label, sum] :
         llvm::zip_equal(llvm::make_first_range(activations), takeNewResults(run, forward)))
      addMetric(*step, label, sqrt(end.make<TotalOp>(sum)));
  }
};

} // namespace

std::unique_ptr<Pass> createKeepGradientsPass(bool swaps) {
  return std::make_unique<KeepGradients>(swaps);
}

SmallVector<Operation *> findActivations(ModuleOp model) {
  SmallVector<Operation *> ops;
  for (Operation &op : model.lookupSymbol<func::FuncOp>(kModelFunction).front())
    if (makesActivation(op))
      ops.push_back(&op);
  return ops;
}

std::string nameOfActivation(std::size_t index) {
  return std::string(runtime::kActivationPrefix) + std::to_string(index);
}

void labelActivations(ModuleOp model) {
  const SmallVector<Operation *> ops = findActivations(model);
  for (auto [index, op] : llvm::enumerate(ops))
    op->setLoc(
        NameLoc::get(StringAttr::get(model.getContext(), nameOfActivation(index)), op->getLoc()));
}

std::unique_ptr<Pass> createMeasureActivationsPass() {
  return std::make_unique<MeasureActivations>();
}

} // namespace dtc::compiler
