#include "dialects/train/Types.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;

namespace dtc::train {

int64_t countElements(ArrayRef<int64_t> shape, int64_t rows) {
  int64_t count = 1;
  for (const int64_t size : shape)
    count *= ShapedType::isDynamic(size) ? rows : size;
  return count;
}

int64_t byteWidth(Type element) { return llvm::divideCeil(element.getIntOrFloatBitWidth(), 8); }

Shape axisRange(int64_t begin, int64_t end) { return llvm::to_vector(llvm::seq(begin, end)); }

Shape otherAxes(ArrayRef<int64_t> axes, int64_t rank) {
  Shape others = axisRange(0, rank);
  llvm::erase_if(others, [&](int64_t axis) { return llvm::is_contained(axes, axis); });
  return others;
}

bool isValidShape(Type type) {
  const ArrayRef<int64_t> shape = cast<ShapedType>(type).getShape();
  int64_t count = 1;
  for (const int64_t size : shape.drop_front(hasRows(shape) ? 1 : 0))
    if (size < 1 || llvm::MulOverflow(count, size, count))
      return false;
  return std::ssize(shape) <= kMaxRank && count <= kMaxElements;
}

static bool hasType(Type type, ArrayRef<int64_t> shape, Type element) {
  auto shaped = cast<ShapedType>(type);
  return shaped.getShape() == shape && shaped.getElementType() == element;
}

bool equalUpToPlacement(TypeRange lhs, TypeRange rhs) {
  return llvm::equal(lhs, rhs, [](Type first, Type second) {
    auto shaped = dyn_cast<ShapedType>(second);
    return shaped && shaped.hasRank() && hasType(first, shaped.getShape(), shaped.getElementType());
  });
}

LogicalResult inferSameType(std::optional<Location> location, ValueRange operands,
                            SmallVectorImpl<Type> &types) {
  const Type first = operands.front().getType();
  for (const Type type : operands.getTypes())
    if (!equalUpToPlacement(first, type))
      return emitOptionalError(location, "operands must have one type, but are ", first, " and ",
                               type);
  types.push_back(first);
  return success();
}

LogicalResult expectType(std::optional<Location> location, StringRef what, Value value,
                         ArrayRef<int64_t> shape, Type element) {
  if (hasType(value.getType(), shape, element))
    return success();
  return emitOptionalError(location, what, " must be ", RankedTensorType::get(shape, element),
                           ", but is ", value.getType());
}

} // namespace dtc::train
