#include "compiler/builder/Graph.h"

#include "compiler/builder/ModelIr.h"
#include "dtc/Error.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/ScopeExit.h"

#include <cmath>
#include <format>

namespace dtc::compiler {

Graph::Graph(std::string place)
    : place(std::move(place)), context(makeModelContext()),
      module(mlir::ModuleOp::create(mlir::UnknownLoc::get(context.get()))) {
  auto builder = mlir::OpBuilder::atBlockEnd(module->getBody());
  function = builder.create<mlir::func::FuncOp>(builder.getUnknownLoc(), train::kModelFunction,
                                                builder.getFunctionType({}, {}));
  outermost = current = std::make_shared<Body>(Body{.block = function.addEntryBlock()});
}

const Node &Graph::nodeOf(const Value &value, Caller caller) {
  if (!value.node)
    throw InputError(
        std::format("{}:{}:{}: this Value is empty", caller.file, caller.line, caller.column));
  return *value.node;
}

Value Graph::wrap(mlir::Value value, std::shared_ptr<const Body> body) {
  Value wrapped;
  wrapped.node = std::make_shared<const Node>(Node{.graph = shared_from_this(),
                                                   .body = std::move(body),
                                                   .type = value.getType(),
                                                   .value = value});
  return wrapped;
}

mlir::Location Graph::locate(Caller caller) const {
  if (!place.empty())
    return mlir::FileLineColLoc::get(context.get(), place, 0, 0);
  return mlir::FileLineColLoc::get(context.get(), caller.file, caller.line, caller.column);
}

Call::Call(Graph &graph, Caller caller)
    : OpBuilder(graph.context.get()), graph(graph), caller(caller), location(graph.locate(caller)) {
}

Call::Call(const Value &operand, Caller caller)
    : Call(*Graph::nodeOf(operand, caller).graph, caller) {}

mlir::Value Call::use(const Value &value) const {
  const Node &node = Graph::nodeOf(value, caller);
  if (node.graph.get() != &graph)
    fail("these values come from different ModelBuilders");
  if (node.body->block == nullptr)
    fail(std::format("this value was made inside {}, and can only leave it by being returned",
                     node.body->description));
  return node.value;
}

llvm::SmallVector<mlir::Value> Call::useAll(const Values &values) const {
  return llvm::map_to_vector(values, [&](const Value &value) { return use(value); });
}

mlir::Value Call::useIfAny(const std::optional<Value> &value) const {
  return value ? use(*value) : mlir::Value();
}

mlir::RankedTensorType Call::tensorType(const Shape &shape, DType element) {
  if (element != DType::Float32 && element != DType::Int64 && element != DType::Bool)
    fail(std::format("a model's values are float32, int64 or bool, not {}", toString(element)));
  mlir::Type type = getF32Type();
  if (!isFloat(element))
    type = element == DType::Int64 ? getI64Type() : getI1Type();

  Shape sizes = shape;
  const bool hasRows = !shape.empty() && shape.front() == kRows;
  if (llvm::any_of(llvm::drop_begin(shape, hasRows), [](int64_t size) { return size < 1; }))
    fail(
        std::format("sizes must be at least 1, with the rows only first; got {}", toString(shape)));
  if (hasRows)
    sizes.front() = mlir::ShapedType::kDynamic;
  auto tensor = mlir::RankedTensorType::get(sizes, type);
  if (!train::isValidShape(tensor))
    fail(std::format("the shape {} is too large: the limits are {} axes and {} elements",
                     toString(shape), train::kMaxRank, train::kMaxElements));
  return tensor;
}

Value Call::number(double value, DType element) {
  const mlir::RankedTensorType type = tensorType({}, element);
  mlir::Attribute scalar;
  if (isFloat(element))
    scalar = getFloatAttr(type.getElementType(), value);
  else if (element == DType::Bool && (value == 0 || value == 1))
    scalar = getBoolAttr(value == 1);
  else if (element == DType::Int64 && value == std::trunc(value) && std::abs(value) < 0x1p63)
    scalar = getI64IntegerAttr(static_cast<int64_t>(value));
  else
    fail(std::format("{} cannot hold the number {}", toString(element), value));
  return add<train::ConstantOp>(mlir::DenseElementsAttr::get(type, scalar));
}

Values Call::fill(mlir::Region &region, std::string description, mlir::TypeRange arguments,
                  llvm::function_ref<Values(const Values &)> build) {
  const std::shared_ptr<Body> outer = graph.current;
  if (outer->depth == train::kMaxNesting)
    fail(std::format("loops and branches nest at most {} deep", train::kMaxNesting));
  mlir::Block &block = region.emplaceBlock();
  graph.current = std::make_shared<Body>(
      Body{.block = &block, .description = std::move(description), .depth = outer->depth + 1});
  const auto leave = llvm::make_scope_exit([&] {
    graph.current->block = nullptr;
    graph.current = outer;
  });

  Values taken;
  for (const mlir::Type type : arguments)
    taken.push_back(graph.wrap(block.addArgument(type, location), graph.current));
  Values results = build(taken);
  setInsertionPointToEnd(&block);
  create<train::YieldOp>(location, useAll(results));
  return results;
}

void Call::name(const Value &value, const std::string &name) {
  mlir::Value named = use(value);
  mlir::Operation *op = named.getDefiningOp();
  if (op != nullptr && op->hasAttr(train::kNameAttr))
    fail(std::format("this value already has the name '{}'",
                     op->getAttrOfType<mlir::StringAttr>(train::kNameAttr).str()));
  if (name.empty() || !graph.valueNames.insert(name).second)
    fail(std::format("the name '{}' is empty, or that of another value", name));

  // A name sits on an op, so what loops and branches hand over gets an op of its own.
  if (op == nullptr || op->getNumRegions() > 0) {
    mlir::OperationState state(location, train::ReshapeOp::getOperationName());
    train::ReshapeOp::build(*this, state, named.getType(), named);
    setInsertionPointAfterValue(named);
    op = createVerified(state);
    named.replaceAllUsesExcept(op->getResult(0), op);
    Graph::nodeOf(value, caller).value = op->getResult(0);
  }
  op->setAttr(train::kNameAttr, getStringAttr(name));
}

train::StateOp Call::unmarkedParameter(const Value &value) const {
  auto read = use(value).getDefiningOp<train::ReadOp>();
  auto state = llvm::dyn_cast_or_null<train::StateOp>(read ? graph.symbols.lookup(read.getSource())
                                                           : nullptr);
  if (!state)
    fail("only a parameter can be split or unsplit; other values follow from the parameters");
  if (state.getSplit() || state.getUnsplit())
    fail("'" + state.getSymName() + "' is already " + (state.getUnsplit() ? "unsplit" : "split"));
  return state;
}

void Call::checkOutermost(std::string_view refusal) const {
  if (graph.current != graph.outermost)
    fail(std::format("{} inside {}", refusal, graph.current->description));
}

Model Call::finish(mlir::ValueRange results) {
  checkOutermost("a model cannot be finished");
  mlir::IRMapping copies;
  mlir::OwningOpRef<mlir::ModuleOp> module =
      llvm::cast<mlir::ModuleOp>(graph.module.get()->clone(copies));
  auto function = llvm::cast<mlir::func::FuncOp>(copies.lookup(graph.function.getOperation()));
  function.setType(getFunctionType({}, results.getTypes()));
  function->setLoc(location);
  module.get()->setLoc(location);
  atBlockEnd(&function.front())
      .create<mlir::func::ReturnOp>(
          location, llvm::map_to_vector(results, [&](mlir::Value v) { return copies.lookup(v); }));

  ModelContents contents = {.source = sourceOf(*module), .sourceName = std::string(caller.file)};
  listDeclarations(*module, contents);
  return Model(std::move(contents));
}

void Call::inferTypes(mlir::OperationState &state) {
  const Diagnostics diagnostics(getContext());
  state.types.clear();
  if (failed(state.name.getInterface<mlir::InferTypeOpInterface>()->inferReturnTypes(
          getContext(), location, state.operands, state.attributes.getDictionary(getContext()),
          state.getRawProperties(), state.regions, state.types)))
    throw InputError(
        std::format("{} (in {})", diagnostics.error(), state.name.stripDialect().str()));
}

mlir::Operation *Call::createVerified(mlir::OperationState &state) {
  const Marks &marks = graph.marks.back();
  if (!marks.layer.empty())
    state.addAttribute(train::kScopeAttr, getStringAttr(marks.layer));
  if (marks.isLowPrecision)
    state.addAttribute(train::kLowPrecisionAttr, getUnitAttr());
  Diagnostics diagnostics(getContext());
  mlir::Operation *op = create(state);
  const bool isValid = succeeded(op->getName().verifyInvariants(op)) &&
                       succeeded(op->getName().verifyRegionInvariants(op));
  if (!isValid)
    op->erase();
  diagnostics.check(mlir::success(isValid));
  return op;
}

Values Call::append(mlir::OperationState &state, const std::shared_ptr<Body> &body) {
  setInsertionPointToEnd(body->block);
  mlir::Operation *op = createVerified(state);
  // An input or a parameter goes to each stage that uses it, wherever it was declared.
  if (const auto stage = graph.marks.back().stage; stage && !llvm::isa<train::ReadOp>(op))
    op->setAttr(train::kStageAttr, getI64IntegerAttr(*stage));
  Values results;
  for (const mlir::Value result : op->getResults())
    results.push_back(graph.wrap(result, body));
  return results;
}

void Call::checkFree(const std::string &name) const {
  if (name.empty() || name == train::kModelFunction || graph.symbols.contains(name))
    fail(std::format("the name '{}' is empty, or already taken", name));
}

Value Call::addSymbol(const std::string &name, mlir::Type type, mlir::OperationState &state) {
  checkFree(name);
  setInsertionPoint(graph.function);
  mlir::Operation *declaration = createVerified(state);
  graph.symbols[name] = declaration;

  mlir::OperationState read(location, train::ReadOp::getOperationName());
  train::ReadOp::build(*this, read, type, name);
  return append(read, graph.outermost).front();
}

} // namespace dtc::compiler
