#include "compiler/builder/Graph.h"
#include "compiler/builder/ModelIr.h"

#include <cmath>
#include <format>
#include <utility>

namespace dtc {
namespace {

using compiler::Call;
using compiler::Graph;

static_assert(kIgnoredLabel == train::kIgnoredLabel);

/// Turns each kind of Initializer into a state's initial value.
struct InitialValue {
  Call &call;
  mlir::RankedTensorType type;

  mlir::FloatAttr real(double value) const {
    if (!std::isfinite(value))
      call.fail(std::format("an initializer's numbers must be finite; got {}", value));
    return call.getF64FloatAttr(value);
  }

  mlir::Attribute operator()(const Filled &filled) const { return real(filled.value); }

  mlir::Attribute operator()(const Normal &normal) const {
    if (normal.deviation < 0)
      call.fail(std::format("a deviation cannot be negative; got {}", normal.deviation));
    return train::NormalAttr::get(call.getContext(), real(normal.deviation), normal.zeroRow);
  }

  mlir::Attribute operator()(const Uniform &uniform) const {
    if (uniform.low > uniform.high)
      call.fail(std::format("[{}, {}) is not a range", uniform.low, uniform.high));
    return train::UniformAttr::get(call.getContext(), real(uniform.low), real(uniform.high));
  }

  mlir::Attribute operator()(const Elements &elements) const {
    if (std::ssize(elements.values) != type.getNumElements())
      call.fail(std::format("{} elements do not fill the shape {}", elements.values.size(),
                            toString(compiler::shapeOf(type))));
    return mlir::DenseElementsAttr::get(type, llvm::ArrayRef(elements.values));
  }
};

Value declareState(Call call, train::Role role, const std::string &name, const Shape &shape,
                   const Initializer &initializer) {
  const mlir::RankedTensorType type = call.tensorType(shape, DType::Float32);
  if (!type.hasStaticShape())
    call.fail(std::format("the parameter '{}' cannot depend on the number of rows", name));
  return call.declare<train::StateOp>(name, type, role, name, /*like=*/mlir::FlatSymbolRefAttr(),
                                      type, std::visit(InitialValue{call, type}, initializer));
}

mlir::Value useScalar(const Call &call, std::string_view what, const Value &value) {
  const mlir::Value scalar = call.use(value);
  if (!value.shape().empty() || value.type() != DType::Float32)
    call.fail(std::format("the {} must be a float32 scalar, but is {} of shape {}", what,
                          toString(value.type()), toString(value.shape())));
  return scalar;
}

mlir::Type typeOf(const Value &value) { return Graph::nodeOf(value, Caller::current()).type; }

} // namespace

Shape Value::shape() const { return compiler::shapeOf(typeOf(*this)); }

DType Value::type() const { return compiler::elementTypeOf(typeOf(*this)); }

Value Value::named(const std::string &name, Caller caller) const {
  Call(*this, caller).name(*this, name);
  return *this;
}

ModelBuilder::Scope::Scope(std::shared_ptr<Graph> graph, compiler::Marks marks)
    : graph(std::move(graph)) {
  this->graph->marks.push_back(std::move(marks));
}

ModelBuilder::Scope::~Scope() { graph->marks.pop_back(); }

ModelBuilder::ModelBuilder() : graph(std::make_shared<Graph>()) {}

ModelBuilder::ModelBuilder(const compiler::Place &place)
    : graph(std::make_shared<Graph>(place.text)) {}

Value ModelBuilder::input(const std::string &name, const Shape &shape, DType type, Caller caller) {
  Call call(*graph, caller);
  const mlir::Type tensor = call.tensorType(shape, type);
  return call.declare<train::InputOp>(name, tensor, call.getStringAttr(name),
                                      mlir::TypeAttr::get(tensor), /*bounds=*/mlir::ArrayAttr());
}

Value ModelBuilder::parameter(const std::string &name, const Shape &shape,
                              const Initializer &initializer, Caller caller) {
  return declareState({*graph, caller}, train::Role::Parameter, name, shape, initializer);
}

Value ModelBuilder::frozenParameter(const std::string &name, const Shape &shape,
                                    const Initializer &initializer, Caller caller) {
  return declareState({*graph, caller}, train::Role::Frozen, name, shape, initializer);
}

Value ModelBuilder::batchNorm(const std::string &name, const Value &input,
                              const BatchNormOptions &options, Caller caller) {
  Call call(*graph, caller);
  const mlir::Value normalized = call.use(input);
  call.checkOutermost("batch norm cannot stand");
  if (input.shape().size() < 2 || input.type() != DType::Float32)
    call.fail(std::format("batch norm takes float32 with at least two axes, not {} of shape {}",
                          toString(input.type()), toString(input.shape())));
  if (!(options.momentum >= 0 && options.momentum <= 1 && options.epsilon > 0 &&
        std::isfinite(options.epsilon)))
    call.fail(std::format("batch norm needs a momentum from 0 to 1 and a finite epsilon above 0; "
                          "got {} and {}",
                          options.momentum, options.epsilon));
  // First, so that a refusal leaves none of them in the model.
  for (const char *part :
       {".weight", ".bias", ".running_mean", ".running_var", ".num_batches_tracked"})
    call.checkFree(name + part);

  const Shape channels = {input.shape().back()};
  const auto declare = [&](train::Role role, const char *part, const Shape &shape, double start) {
    return call.use(declareState(call, role, name + part, shape, Filled{start}));
  };
  const mlir::Value weight = declare(train::Role::Parameter, ".weight", channels, 1);
  const mlir::Value bias = declare(train::Role::Parameter, ".bias", channels, 0);
  const llvm::SmallVector<mlir::Value> running = {
      declare(train::Role::Statistic, ".running_mean", channels, 0),
      declare(train::Role::Statistic, ".running_var", channels, 1)};
  declare(train::Role::Statistic, ".num_batches_tracked", {}, 0);
  const Values results = call.inferAll<train::BatchNormOp, /*Results=*/3>(
      normalized, weight, bias, mlir::ValueRange(running), options.epsilon);

  const auto track = [&](const char *part, double decay, const Value &term) {
    call.addEffect<train::TrackOp>(name + part, decay, call.use(term));
  };
  const Operand momentum(options.momentum, caller);
  track(".running_mean", 1 - options.momentum, momentum * results[1]);
  track(".running_var", 1 - options.momentum, momentum * results[2]);
  track(".num_batches_tracked", 1, call.number(1, DType::Float32));
  return results.front();
}

Value ModelBuilder::constant(double value, DType type, Caller caller) {
  return Call(*graph, caller).number(value, type);
}

Value ModelBuilder::constant(const TensorView &elements, Caller caller) {
  Call call(*graph, caller);
  const mlir::RankedTensorType type = call.tensorType(elements.shape, elements.type);
  if (!type.hasStaticShape() ||
      elements.bytes.size() != type.getNumElements() * byteWidth(elements.type))
    call.fail(std::format("{} bytes do not fill the shape {}", elements.bytes.size(),
                          toString(elements.shape)));

  const llvm::ArrayRef bytes(reinterpret_cast<const char *>(elements.bytes.data()),
                             elements.bytes.size());
  if (elements.type != DType::Bool)
    return call.add<train::ConstantOp>(mlir::DenseElementsAttr::getFromRawBuffer(type, bytes));
  // MLIR packs its own flags into bits.
  const auto flags = llvm::map_to_vector(bytes, [](char byte) { return byte != 0; });
  return call.add<train::ConstantOp>(mlir::DenseElementsAttr::get(type, llvm::ArrayRef(flags)));
}

Value ModelBuilder::iota(const Shape &shape, std::int64_t axis, Caller caller) {
  Call call(*graph, caller);
  return call.add<train::IotaOp>(call.tensorType(shape, DType::Int64),
                                 axis < 0 ? axis + std::ssize(shape) : axis);
}

Value ModelBuilder::rows(Caller caller) {
  Call call(*graph, caller);
  return call.add<train::RowsOp>(call.tensorType({}, DType::Float32));
}

ModelBuilder::Scope ModelBuilder::scope(const std::string &name) {
  compiler::Marks marks = graph->marks.back();
  marks.layer += (marks.layer.empty() ? "" : ".") + name;
  return {graph, std::move(marks)};
}

ModelBuilder::Scope ModelBuilder::lowPrecision() {
  compiler::Marks marks = graph->marks.back();
  marks.isLowPrecision = true;
  return {graph, std::move(marks)};
}

ModelBuilder::Scope ModelBuilder::stage(std::int64_t index, Caller caller) {
  if (index < 0)
    Call(*graph, caller).fail(std::format("stages count from 0; got {}", index));
  compiler::Marks marks = graph->marks.back();
  marks.stage = index;
  return {graph, std::move(marks)};
}

Model ModelBuilder::finish(const Value &loss, const std::optional<Value> &weight, Caller caller) {
  Call call(*graph, caller);
  llvm::SmallVector<mlir::Value> results = {useScalar(call, "loss", loss)};
  if (weight)
    results.push_back(useScalar(call, "weight", *weight));
  return call.finish(results);
}

} // namespace dtc
