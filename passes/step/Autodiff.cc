#include "passes/Passes.h"
#include "passes/precision/Casts.h"
#include "passes/step/ReverseSweep.h"
#include "passes/support/Functions.h"
#include "passes/support/OpFacts.h"
#include "passes/support/Origins.h"
#include "passes/support/StepParts.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_AUTODIFFPASS
#include "passes/Passes.h.inc"

namespace {

using ParameterGradients = llvm::MapVector<Operation *, Value>;

/// Gradients inherit the origins of their ops, and updates those of their parameters.
void recordOrigins(func::FuncOp forward, SymbolTable &symbols) {
  forward.front().walk([&](Operation *op) {
    op->setLoc(withOrigin(op->getLoc(),
                          {op->getName().stripDialect(), layerOf(op), Origin::Phase::Forward}));
    for (const Value operand : op->getOperands()) {
      auto read = operand.getDefiningOp<ReadOp>();
      auto state = read ? symbols.lookup<StateOp>(read.getSource()) : StateOp();
      if (state && originOf(state.getLoc()).layer.empty())
        state->setLoc(withOrigin(state.getLoc(), {.layer = layerOf(op)}));
    }
  });
}

/// Appends the gradient's ops to the block that computes the loss.
FailureOr<ParameterGradients> appendGradients(func::FuncOp forward, SymbolTable &symbols) {
  // A parameter that a loop reads is then a value from outside like any other.
  SmallVector<Value> reads;
  forward.walk([&](ReadOp read) {
    auto state = symbols.lookup<StateOp>(read.getSource());
    if (state && state.getRole() == Role::Parameter)
      reads.push_back(read);
  });
  for (const Value read : reads)
    if (Operation *op = read.getDefiningOp(); op->getParentOp() != forward)
      op->moveBefore(forward.front().findAncestorOpInBlock(*op));

  const auto ops = llvm::to_vector(llvm::make_pointer_range(forward.front().without_terminator()));
  TermBuilder term = buildAtEnd(forward);
  const Value loss = returnOf(forward)->getOperand(0);
  ReverseSweep sweep(term, reads);
  if (failed(sweep.run(ops, loss, Value(term(loss).filledWith(1)))))
    return failure();

  ParameterGradients gradients;
  for (const Value read : reads) {
    if (const Value gradient = sweep.gradientOf(read)) {
      Value &sum = gradients[symbols.lookup(read.getDefiningOp<ReadOp>().getSource())];
      sum = sum ? term(sum) + term(gradient) : gradient;
    }
  }
  return gradients;
}

/// Gives a fragment the values of another that it uses.
class Importer {
public:
  explicit Importer(func::FuncOp fragment) : fragment(fragment) {}

  /// Returns the values that became arguments.
  SmallVector<Value> run() {
    for (Operation &op : fragment.front())
      op.walk([&](Operation *user) {
        for (OpOperand &operand : user->getOpOperands())
          operand.set(import(operand.get(), &op));
      });
    updateType(fragment);
    return std::move(saved);
  }

private:
  Value import(Value value, Operation *user) {
    if (fragment.getBody().isAncestor(value.getParentRegion()))
      return value;
    // What costs nothing is made again, where fusion can see it.
    SmallVector<Operation *> free;
    Value source = value;
    while (!imported.contains(source)) {
      Operation *definition = source.getDefiningOp();
      if (!definition || (definition->getNumOperands() > 0 && !definition->hasTrait<View>() &&
                          !isCheapCast(definition))) {
        imported.map(source, fragment.front().addArgument(source.getType(), source.getLoc()));
        saved.push_back(source);
        break;
      }
      free.push_back(definition);
      if (definition->getNumOperands() == 0)
        break;
      source = definition->getOperand(0);
    }
    for (Operation *definition : llvm::reverse(free))
      OpBuilder(user).clone(*definition, imported);
    return imported.lookup(value);
  }

  func::FuncOp fragment;
  IRMapping imported;
  SmallVector<Value> saved;
};

/// All at once, since each change makes a whole new function type.
void returnGradients(func::FuncOp step, ArrayRef<StateOp> parameters, ValueRange gradients) {
  const unsigned end = step.getNumResults();
  returnOf(step)->insertOperands(end, gradients);
  const auto labels = llvm::map_to_vector(parameters, [&](StateOp parameter) {
    return DictionaryAttr::get(
        step.getContext(),
        NamedAttribute(kGradientOfAttr, FlatSymbolRefAttr::get(parameter.getSymNameAttr())));
  });
  // This fails only for kinds of function whose type cannot change.
  (void)step.insertResults(SmallVector<unsigned>(labels.size(), end), gradients.getTypes(), labels);
}

LogicalResult differentiateStep(ModuleOp module) {
  auto step = findFunction(module, kStepFunction);
  if (failed(step))
    return failure();
  FailureOr<RunOp> run = findForwardRun(*step);
  if (failed(run))
    return failure();
  SymbolTable symbols(module);
  auto forward = symbols.lookup<func::FuncOp>(run->getFragment());

  recordOrigins(forward, symbols);
  Operation *lastForwardOp = returnOf(forward)->getPrevNode();
  auto gradients = appendGradients(forward, symbols);
  if (failed(gradients))
    return failure();
  if (gradients->empty())
    return emitError(
        forward.getLoc(),
        "there is nothing to train: the loss depends on no parameter that is not frozen");
  auto parameters = llvm::filter_to_vector(
      module.getOps<StateOp>(), [&](StateOp state) { return gradients->contains(state); });

  func::FuncOp backward = addFunction(symbols, "backward", forward.getLoc());
  backward.setPrivate();
  backward->moveAfter(forward);
  backward.front().getOperations().splice(backward.front().begin(), forward.front().getOperations(),
                                          std::next(lastForwardOp->getIterator()),
                                          returnOf(forward)->getIterator());
  setResults(backward, llvm::map_to_vector(parameters, [&](StateOp parameter) {
               return gradients->lookup(parameter);
             }));
  eraseDeadOps(backward);
  returnOf(forward)->insertOperands(forward.getNumResults(), Importer(backward).run());
  setPhase(backward, Origin::Phase::Backward);
  updateType(forward);
  eraseDeadOps(forward);

  TermBuilder term(run->getLoc(), (*run)->getNextNode());
  const Terms totals = runAndTotal(term, backward, takeNewResults(*run, forward));
  returnGradients(*step, parameters, llvm::to_vector_of<Value>(totals));
  return success();
}

struct Autodiff : impl::AutodiffPassBase<Autodiff> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(differentiateStep(getOperation())))
      signalPassFailure();
  }
};

} // namespace
} // namespace dtc
