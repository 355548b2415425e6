#include "compiler/interpreter/Tensor.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

#include <bit>
#include <cmath>
#include <cstring>

using namespace mlir;

namespace dtc::interpreter {
namespace {

static_assert(std::endian::native == std::endian::little, "encoding copies a word's low bytes");

APFloat convert(APFloat value, const llvm::fltSemantics &semantics) {
  bool inexact = false;
  value.convert(semantics, APFloat::rmNearestTiesToEven, &inexact);
  return value;
}

double widen(const APFloat &value) {
  return convert(value, APFloat::IEEEdouble()).convertToDouble();
}

void printElement(raw_ostream &stream, Type type, Element element) {
  if (type.isInteger(1))
    stream << (element.integer != 0 ? "true" : "false");
  else if (type.isInteger())
    stream << element.integer;
  else if (std::isnan(element.real))
    stream << "nan";
  else
    stream << llvm::format("%.6g", element.real + 0.0); // Adding 0 hides the sign of a zero.
}

void printBelow(raw_ostream &stream, const Tensor &tensor, Shape index) {
  if (index.size() == tensor.shape.size())
    return printElement(stream, tensor.type, tensor[index]);
  int64_t size = tensor.shape[index.size()];
  index.push_back(0);
  stream << '[';
  llvm::interleaveComma(llvm::seq(size), stream, [&](int64_t i) {
    index.back() = i;
    printBelow(stream, tensor, index);
  });
  stream << ']';
}

} // namespace

void forEachIndex(ArrayRef<int64_t> shape, function_ref<void(Index)> visit) {
  Shape index(shape.size(), 0);
  for (int64_t left = train::countElements(shape); left > 0; --left) {
    visit(index);
    for (size_t axis = shape.size(); axis > 0 && ++index[axis - 1] == shape[axis - 1]; --axis)
      index[axis - 1] = 0;
  }
}

int64_t flatten(Index index, ArrayRef<int64_t> shape) {
  int64_t place = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    place = (place * shape[axis]) + index[axis];
  return place;
}

Shape withRows(ArrayRef<int64_t> shape, int64_t rows) {
  Shape result(shape);
  if (train::hasRows(shape))
    result.front() = rows;
  return result;
}

double roundTo(Type type, double value) {
  if (!type.isF64())
    value = static_cast<float>(value);
  return widen(convert(APFloat(value), cast<FloatType>(type).getFloatSemantics()));
}

void encode(Type type, Element element, std::byte *bytes) {
  auto bits = static_cast<uint64_t>(element.integer);
  if (auto real = dyn_cast<FloatType>(type))
    bits = convert(APFloat(element.real), real.getFloatSemantics()).bitcastToAPInt().getZExtValue();
  std::memcpy(bytes, &bits, train::byteWidth(type));
}

Element decode(Type type, const std::byte *bytes) {
  uint64_t bits = 0;
  std::memcpy(&bits, bytes, train::byteWidth(type));
  if (auto real = dyn_cast<FloatType>(type))
    return widen(APFloat(real.getFloatSemantics(), APInt(real.getWidth(), bits)));
  return type.isInteger(1) ? Element(bits != 0) : Element(bits);
}

Tensor::Tensor(Type type, ArrayRef<int64_t> shape)
    : type(type), shape(shape), elements(train::countElements(shape)) {}

Tensor::Tensor(DenseElementsAttr attribute)
    : Tensor(attribute.getElementType(), attribute.getType().getShape()) {
  if (isFloat())
    llvm::transform(attribute.getValues<APFloat>(), elements.begin(), widen);
  else
    llvm::transform(attribute.getValues<APInt>(), elements.begin(),
                    [](const APInt &value) { return value.getZExtValue(); });
}

Tensor Tensor::poison(Type type, ArrayRef<int64_t> shape) {
  std::vector<std::byte> bytes(train::countElements(shape) * train::byteWidth(type), kPoison);
  return fromBytes(type, shape, bytes.data());
}

Tensor Tensor::fromBytes(Type type, ArrayRef<int64_t> shape, const std::byte *bytes) {
  Tensor result(type, shape);
  for (auto [i, element] : llvm::enumerate(result.elements))
    element = decode(type, bytes + (i * train::byteWidth(type)));
  return result;
}

std::vector<std::byte> Tensor::bytes() const {
  std::vector<std::byte> result(elements.size() * train::byteWidth(type));
  for (auto [i, element] : llvm::enumerate(elements))
    encode(type, element, &result[i * train::byteWidth(type)]);
  return result;
}

std::string Tensor::describe(Element element) const {
  return isFloat() ? llvm::formatv("{0:e8}", element.real).str() : std::to_string(element.integer);
}

Tensor Tensor::rows(int64_t first, int64_t count) const {
  Shape sizes = shape;
  sizes.front() = count;
  Tensor result(type, sizes);
  int64_t width = train::countElements(ArrayRef(shape).drop_front());
  std::copy_n(elements.begin() + (first * width), count * width, result.elements.begin());
  return result;
}

raw_ostream &operator<<(raw_ostream &stream, const Tensor &tensor) {
  printBelow(stream, tensor, {});
  return stream;
}

} // namespace dtc::interpreter
