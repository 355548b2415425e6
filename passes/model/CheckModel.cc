#include "passes/Passes.h"
#include "passes/analysis/Target.h"
#include "passes/support/Functions.h"
#include "passes/support/Regions.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_CHECKMODELPASS
#include "passes/Passes.h.inc"

namespace {

LogicalResult checkType(Location location, Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (tensor && tensor.getEncoding())
    return emitError(location, "a model is written for one device, so its types have no encoding");
  if (tensor && tensor.getElementType().isF64())
    return emitError(location, "a model computes in f32, not f64");
  return success();
}

LogicalResult checkDeclaration(Operation *op) {
  if (!isa<StateOp, InputOp>(op))
    return emitError(op->getLoc(), "a model holds only train.input, train.state and @model");
  const StringRef name = SymbolTable::getSymbolName(op);
  if (name.empty() || name.starts_with(kReservedPrefix) || llvm::is_contained(kEntryPoints, name))
    return emitError(op->getLoc()) << "the name '" << name << "' is reserved";
  auto state = dyn_cast<StateOp>(op);
  if (!state)
    return checkType(op->getLoc(), cast<InputOp>(op).getType());
  if (!isWeight(state.getRole()) || state.getLike())
    return emitError(op->getLoc(),
                     "a model's states are 'parameter', 'frozen' or 'statistic', with no 'like'");
  if (state.getPerReplica() || state.getShared() || state.getHost() || state.getCutsAttr())
    return emitError(op->getLoc(), "where a parameter lives is for the job's strategy to say");
  return checkType(op->getLoc(), state.getType());
}

LogicalResult checkOp(Operation *op) {
  if (!isa_and_nonnull<TrainDialect>(op->getDialect()) || op->hasTrait<Internal>())
    return emitError(op->getLoc()) << op->getName() << " cannot be used in a model";
  if (auto random = dyn_cast<Stochastic>(op); random && !random.getRandomKeyMutable().empty())
    return emitError(op->getLoc(), "a model gives no keys: they come from the job's seed");
  auto iota = dyn_cast<IotaOp>(op);
  auto attention = dyn_cast<AttentionOp>(op);
  if ((iota && iota.getInBatch()) || (attention && attention.getAllHeads() != 0))
    return emitError(op->getLoc(), "a model sets neither in_batch nor all_heads");
  return success(llvm::all_of(op->getResultTypes(),
                              [&](Type type) { return succeeded(checkType(op->getLoc(), type)); }));
}

/// The step needs the total weight before any forward pass, and on every pipeline stage.
LogicalResult checkWeight(Value weight, SymbolTable &symbols) {
  for (Operation *op : sourcesOf(weight)) {
    auto read = dyn_cast<ReadOp>(op);
    if (isa<Stochastic>(op) || (read && symbols.lookup<StateOp>(read.getSource()))) {
      auto error = emitError(weight.getLoc(), "the loss's weight may depend only on the inputs");
      error.attachNote(op->getLoc()) << "but it depends on this";
      return error;
    }
  }
  return success();
}

LogicalResult checkModel(ModuleOp module) {
  const auto found = findFunction(module, kModelFunction);
  if (failed(found))
    return failure();
  func::FuncOp model = *found;
  for (const NamedAttribute attribute : module->getDiscardableAttrs())
    if (attribute.getName() != kVersionAttr && attribute.getName() != kTargetAttr)
      return emitError(module.getLoc()) << "a model cannot set " << attribute.getName();
  for (Operation &op : *module.getBody())
    if (&op != model && failed(checkDeclaration(&op)))
      return failure();
  if (module.getOps<InputOp>().empty())
    return emitError(model.getLoc(), "a model needs at least one train.input");

  const Type scalar = RankedTensorType::get({}, Float32Type::get(module.getContext()));
  const ArrayRef<Type> results = model.getResultTypes();
  if (model.getNumArguments() != 0 || results.empty() || results.size() > 2 ||
      llvm::count(results, scalar) != std::ssize(results))
    return emitError(model.getLoc(), "@model takes no arguments, and returns its loss and "
                                     "optionally a weight, each a tensor<f32>");
  for (Operation &op : model.front().without_terminator())
    if (op.walk([](Operation *inner) -> WalkResult { return checkOp(inner); }).wasInterrupted())
      return failure();
  SymbolTable symbols(module);
  return results.size() == 2 ? checkWeight(returnOf(model)->getOperand(1), symbols) : success();
}

struct CheckModel : impl::CheckModelPassBase<CheckModel> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(checkModel(getOperation())))
      signalPassFailure();
    markAllAnalysesPreserved();
  }
};

} // namespace
} // namespace dtc
