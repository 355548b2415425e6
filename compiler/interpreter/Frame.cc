#include "compiler/interpreter/Frame.h"

#include "runtime/format/Random.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace dtc::interpreter {

/// Entry points call fragments, which call kernels. Only recursion goes much deeper.
constexpr int kMaxCallDepth = 64;

static void round(Tensor &tensor, Precision precision) {
  if (precision == Precision::Rounded && tensor.isFloat())
    for (Element &element : tensor.elements)
      element.real = roundTo(tensor.type, element.real);
}

std::vector<Tensor> Frame::call(Region &body, std::vector<Tensor> arguments) const {
  if (!body.hasOneBlock() || body.getNumArguments() != arguments.size())
    throw Fault("expected a body of one block with {0} arguments", arguments.size());
  if (depth == kMaxCallDepth)
    throw Fault("calls nest more than {0} deep", kMaxCallDepth);
  Frame callee(rank, slot);
  callee.depth = depth + 1;
  return callee.enter(body, std::move(arguments));
}

std::vector<Tensor> Frame::enter(Region &region, std::vector<Tensor> arguments) {
  size_t outerValues = storage.size();
  setAll(region.getArguments(), std::move(arguments));
  std::vector<Tensor> yielded;
  for (Operation &op : region.front()) {
    if (op.hasTrait<OpTrait::IsTerminator>())
      yielded = tensors(op.getOperands());
    else
      run(op);
  }
  while (storage.size() > outerValues)
    storage.pop_back();
  return yielded;
}

void Frame::run(Operation &op) {
  InSlot inSlot(*this, exec::slotOf(&op));
  try {
    OpTable::lookUp (&op)(&op, *this);
  } catch (Fault &fault) {
    if (!fault.op)
      fault.op = &op;
    throw;
  }
}

std::vector<Tensor> Frame::tensors(ValueRange values) const {
  std::vector<Tensor> result;
  for (Value value : values)
    result.push_back(isa<MemRefType>(value.getType()) ? footprintOf(value, Access::Read).load()
                                                      : (*this)[value]);
  return result;
}

std::optional<int64_t> Frame::optionalCount(Value value) const {
  return value ? std::optional(tensors(value).front().scalar().integer) : std::nullopt;
}

Footprint Frame::footprintOf(Value view, Access access) const {
  auto type = cast<MemRefType>(view.getType());
  Footprint footprint(get<Buffer>(view), type, type.hasStaticShape() ? 0 : rows().count);
  for (const Flight &flight : llvm::make_second_range(rank.inFlight)) {
    if (footprint.overlapsAny(flight.writes))
      throw Fault("this touches memory that communication in flight writes");
    if (access == Access::Write && footprint.overlapsAny(flight.reads))
      throw Fault("this writes memory that communication in flight reads");
  }
  return footprint;
}

Footprint Frame::contiguousFootprintOf(Value view, Access access) const {
  Footprint footprint = footprintOf(view, access);
  if (!footprint.isContiguous())
    throw Fault("the view is not contiguous");
  return footprint;
}

void Frame::set(Value value, Datum datum) {
  if (auto *tensor = std::get_if<Tensor>(&datum)) {
    Shape shape = shapeOf(value);
    if (tensor->shape != shape || tensor->type != getElementTypeOrSelf(value))
      throw Fault("a tensor of shape [{0}] does not fit {1}, whose shape here is [{2}]",
                  llvm::iterator_range(tensor->shape), value.getType(),
                  llvm::iterator_range(shape));
    round(*tensor, rank.precision);
  }
  values[value] = &storage.emplace_back(std::move(datum));
}

void Frame::setAll(ValueRange values, std::vector<Tensor> tensors) {
  for (auto [value, tensor] : llvm::zip_equal(values, tensors))
    set(value, std::move(tensor));
}

void Frame::define(Value value, function_ref<Element(Index)> element) {
  Tensor result = zerosLike(value);
  forEachIndex(result.shape, [&](Index index) { result[index] = element(index); });
  set(value, std::move(result));
}

Shape Frame::shapeOf(Value value) const {
  ArrayRef<int64_t> shape = train::shapeOf(value);
  return train::hasRows(shape) ? withRows(shape, rows().count) : Shape(shape);
}

Tensor Frame::zerosLike(Value value) const { return {getElementTypeOrSelf(value), shapeOf(value)}; }

Tensor Frame::poisonLike(Value value) const {
  return Tensor::poison(getElementTypeOrSelf(value), shapeOf(value));
}

int64_t Frame::requireSlot() const {
  if (!slot)
    throw Fault("rows and inputs have no meaning outside a slot");
  return *slot;
}

double Frame::uniform(Value key, ArrayRef<int64_t> shape, Index index) const {
  Shape place(index);
  if (train::hasRows(shape))
    place.front() += rows().first;
  int64_t column = place.empty() ? 0 : place.pop_back_val();
  int64_t line = flatten(place, shape.take_front(place.size()));
  return random::uniform(random::deriveKey((*this)[key].scalar().integer, line), column);
}

OpTable::OpTable() {
  addBufferOps();
  addCommunicationOps();
  addControlOps();
  addLayerOps();
  addStatisticOps();
  addPointwiseOps();
  addStructureOps();
  addTensorOps();
  addUpdateOps();
  addWindowOps();
}

const OpTable::Definition &OpTable::lookUp(Operation *op) {
  static const OpTable table;
  auto found = table.definitions.find(op->getName().getTypeID());
  if (found == table.definitions.end())
    throw Fault("the interpreter has no definition of '{0}'", op->getName().getStringRef());
  return found->second;
}

} // namespace dtc::interpreter
