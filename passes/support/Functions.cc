#include "passes/support/Functions.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

FailureOr<func::FuncOp> findFunction(ModuleOp module, StringRef name) {
  auto function = module.lookupSymbol<func::FuncOp>(name);
  if (!function)
    return emitError(module.getLoc()) << "expected a function @" << name;
  if (!function.getBody().hasOneBlock())
    return emitError(function.getLoc()) << "@" << name << " must have a body of one block";
  return function;
}

SmallVector<func::FuncOp> entryPoints(ModuleOp module) {
  return llvm::filter_to_vector(module.getOps<func::FuncOp>(), [](func::FuncOp function) {
    return !function.isExternal() && llvm::is_contained(kEntryPoints, function.getName());
  });
}

func::FuncOp addFunction(SymbolTable &symbols, StringRef name, Location location) {
  auto function =
      func::FuncOp::create(location, name, FunctionType::get(location.getContext(), {}, {}));
  OpBuilder::atBlockEnd(function.addEntryBlock()).create<func::ReturnOp>(location);
  symbols.insert(function);
  return function;
}

func::FuncOp cloneFragment(SymbolTable &symbols, func::FuncOp original, const Twine &name) {
  func::FuncOp copy = original.clone();
  copy.setSymName(name.str());
  copy.setPrivate();
  symbols.insert(copy, std::next(original->getIterator()));
  return copy;
}

TermBuilder buildAtEnd(func::FuncOp function) {
  Operation *end = returnOf(function);
  if (isa_and_nonnull<CommitOp>(end->getPrevNode()))
    end = end->getPrevNode();
  return {end->getLoc(), end};
}

void updateType(func::FuncOp function) {
  function.setFunctionType(FunctionType::get(function.getContext(),
                                             function.front().getArgumentTypes(),
                                             returnOf(function)->getOperandTypes()));
}

void setResults(func::FuncOp function, ValueRange values) {
  returnOf(function)->setOperands(values);
  updateType(function);
}

void addResult(func::FuncOp function, Value value, NamedAttribute label) {
  const unsigned index = function.getNumResults();
  returnOf(function)->insertOperands(index, value);
  // This fails only for kinds of function whose type cannot change.
  (void)function.insertResult(index, value.getType(),
                              DictionaryAttr::get(value.getContext(), label));
}

void addMetric(func::FuncOp function, StringRef name, Value value) {
  addResult(function, value, {kMetricAttr, StringAttr::get(value.getContext(), name)});
}

Terms runAndTotal(TermBuilder &term, func::FuncOp fragment, ValueRange operands) {
  auto run =
      term.create<RunOp>(fragment.getResultTypes(), fragment.getName(), 0, operands, nullptr);
  return llvm::map_to_vector<3>(run.getResults(),
                                [&](Value result) { return term.make<TotalOp>(result); });
}

ResultRange takeNewResults(RunOp run, func::FuncOp fragment) {
  const unsigned known = run.getNumResults();
  auto longer = OpBuilder(run).create<RunOp>(run.getLoc(), fragment.getResultTypes(),
                                             fragment.getName(), 0, run.getInputs(), nullptr);
  run.replaceAllUsesWith(longer.getResults().take_front(known));
  run.erase();
  return longer.getResults().drop_front(known);
}

void eraseDeadOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (isOpTriviallyDead(&op)) {
      op.erase();
      continue;
    }
    for (Region &region : op.getRegions())
      eraseDeadOps(region.front());
  }
}

StateOp declareState(SymbolTable &symbols, Role role, const Twine &name, Type type,
                     Attribute initial) {
  auto module = cast<ModuleOp>(symbols.getOp());
  auto place = module.end();
  while (place != module.begin() && !isa<StateOp, InputOp>(*std::prev(place)))
    --place;
  auto state = OpBuilder(module.getContext())
                   .create<StateOp>(module.getLoc(), role, name.str(), FlatSymbolRefAttr(),
                                    cast<RankedTensorType>(type), initial);
  symbols.insert(state, place);
  return state;
}

StateOp stepCounter(SymbolTable &symbols) {
  const std::string name = (kReservedPrefix + "step").str();
  if (auto counter = symbols.lookup<StateOp>(name))
    return counter;
  Builder builder(symbols.getOp());
  return declareState(symbols, Role::Counter, name, RankedTensorType::get({}, builder.getI64Type()),
                      builder.getI64IntegerAttr(0));
}

StateOp coordinateOn(SymbolTable &symbols, StringRef axis) {
  const std::string name = (kReservedPrefix + "coordinate." + axis).str();
  if (auto coordinate = symbols.lookup<StateOp>(name))
    return coordinate;
  Builder builder(symbols.getOp());
  return declareState(symbols, Role::Derived, name, RankedTensorType::get({}, builder.getI64Type()),
                      builder.getAttr<CoordinateAttr>(builder.getStringAttr(axis)));
}

void commit(func::FuncOp function, ArrayRef<std::pair<StateOp, Value>> writes) {
  TermBuilder builder = buildAtEnd(function);
  auto op = dyn_cast<CommitOp>(*builder.getInsertionPoint());
  if (!op)
    op = builder.create<CommitOp>(builder.getArrayAttr({}), ValueRange());
  SmallVector<Attribute> states(op.getStates().getValue());
  SmallVector<Value> values(op.getValues());
  for (auto [state, value] : writes) {
    states.push_back(FlatSymbolRefAttr::get(state.getSymNameAttr()));
    values.push_back(value);
  }
  op.setStatesAttr(builder.getArrayAttr(states));
  op.getValuesMutable().assign(values);
}

} // namespace dtc
