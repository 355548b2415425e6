#include "compiler/builder/Graph.h"

#include "compiler/builder/ModelIr.h"
#include "dtc/Error.h"

#include "mlir/IR/IRMapping.h"

#include <cmath>
#include <format>

namespace dtc::compiler {

Graph::Graph()
    : context(makeModelContext()),
      module(mlir::ModuleOp::create(mlir::UnknownLoc::get(context.get()))) {
  auto builder = mlir::OpBuilder::atBlockEnd(module->getBody());
  function = builder.create<mlir::func::FuncOp>(builder.getUnknownLoc(), train::kModelFunction,
                                                builder.getFunctionType({}, {}));
  function.addEntryBlock();
}

const Node &Graph::nodeOf(const Value &value, Caller caller) {
  if (!value.node)
    throw InputError(std::format("{}:{}:{}: this Value is empty", caller.file_name(), caller.line(),
                                 caller.column()));
  return *value.node;
}

Value Graph::wrap(mlir::Value value) {
  Value wrapped;
  wrapped.node = std::make_shared<const Node>(Node{shared_from_this(), value});
  return wrapped;
}

Call::Call(Graph &graph, Caller caller)
    : OpBuilder(graph.context.get()), graph(graph), caller(caller),
      location(mlir::FileLineColLoc::get(getContext(), caller.file_name(), caller.line(),
                                         caller.column())) {}

Call::Call(const Value &operand, Caller caller)
    : Call(*Graph::nodeOf(operand, caller).graph, caller) {}

mlir::Value Call::use(const Value &value) const {
  const Node &node = Graph::nodeOf(value, caller);
  if (node.graph.get() != &graph)
    fail("these values come from different ModelBuilders");
  return node.value;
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
    fail(std::format("sizes must be at least 1, with kRows only first; got {}", toString(shape)));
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

void Call::name(mlir::Value value, const std::string &name) {
  mlir::Operation *op = value.getDefiningOp();
  if (auto given = op->getAttrOfType<mlir::StringAttr>(train::kNameAttr))
    fail(std::format("this value already has the name '{}'", given.str()));
  if (name.empty() || !graph.valueNames.insert(name).second)
    fail(std::format("the name '{}' is empty, or that of another value", name));
  op->setAttr(train::kNameAttr, getStringAttr(name));
}

Model Call::finish(mlir::ValueRange results) {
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

  ModelContents contents = {.sourceName = caller.file_name()};
  llvm::raw_string_ostream stream(contents.source);
  module->print(stream, mlir::OpPrintingFlags().enableDebugInfo().assumeVerified());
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
  if (!graph.scope.empty())
    state.addAttribute(train::kScopeAttr, getStringAttr(graph.scope));
  const Diagnostics diagnostics(getContext());
  mlir::Operation *op = create(state);
  const mlir::LogicalResult verdict = op->getName().verifyInvariants(op);
  if (failed(verdict))
    op->erase();
  diagnostics.check(verdict);
  return op;
}

Value Call::append(mlir::OperationState &state) {
  setInsertionPointToEnd(&graph.function.front());
  return graph.wrap(createVerified(state)->getResult(0));
}

void Call::addSymbol(const std::string &name, mlir::OperationState &state) {
  if (name.empty() || name == train::kModelFunction || graph.symbols.contains(name))
    fail(std::format("the name '{}' is empty, or already taken", name));
  setInsertionPoint(graph.function);
  createVerified(state);
  graph.symbols.insert(name);
}

} // namespace dtc::compiler
