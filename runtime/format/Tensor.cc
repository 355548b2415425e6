#include "dtc/Tensor.h"

#include "dtc/Error.h"

#include <algorithm>
#include <array>
#include <format>
#include <utility>

namespace dtc {
namespace {

struct TypeFacts {
  std::string_view name;
  std::size_t width;
  bool isFloat;
};

/// In the order of DType.
constexpr auto kTypeFacts = std::to_array<TypeFacts>({
    {"float32", 4, true},
    {"float64", 8, true},
    {"float16", 2, true},
    {"bfloat16", 2, true},
    {"int64", 8, false},
    {"int32", 4, false},
    {"int16", 2, false},
    {"int8", 1, false},
    {"uint64", 8, false},
    {"uint32", 4, false},
    {"uint16", 2, false},
    {"uint8", 1, false},
    {"bool", 1, false},
});

const TypeFacts &factsOf(DType type) { return kTypeFacts.at(static_cast<std::size_t>(type)); }

} // namespace

std::size_t byteWidth(DType type) { return factsOf(type).width; }
bool isFloat(DType type) { return factsOf(type).isFloat; }
std::string_view toString(DType type) { return factsOf(type).name; }

std::string toString(const Shape &shape) {
  std::string text;
  for (std::int64_t size : shape) {
    if (!text.empty())
      text += ", ";
    text += size == kRows ? "?" : std::to_string(size);
  }
  return "[" + text + "]";
}

std::int64_t elementCount(const Shape &shape) {
  if (std::ranges::any_of(shape, [](std::int64_t size) { return size < 0; }))
    throw InputError("the shape " + toString(shape) + " has a size that is open or negative");
  // A zero does not excuse the other sizes, whose products are strides in some order of the axes.
  std::int64_t count = 1;
  for (std::int64_t size : shape)
    if (__builtin_mul_overflow(count, std::max<std::int64_t>(size, 1), &count))
      throw InputError("the shape " + toString(shape) + " has more than 2^63 elements");
  return std::ranges::count(shape, 0) > 0 ? 0 : count;
}

TensorView::TensorView(DType type, Shape shape, std::span<const std::byte> bytes)
    : type(type), shape(std::move(shape)), bytes(bytes) {
  const std::size_t width = byteWidth(type);
  const std::int64_t count = elementCount(this->shape);
  if (bytes.size() % width != 0 || std::cmp_not_equal(bytes.size() / width, count))
    throw InputError(std::format("a {} tensor of shape {} has {} elements of {} bytes, but {} "
                                 "bytes were given",
                                 toString(type), toString(this->shape), count, width,
                                 bytes.size()));
}

TensorView::TensorView(std::span<const float> elements, Shape shape)
    : TensorView(DType::Float32, std::move(shape), std::as_bytes(elements)) {}

TensorView::TensorView(std::span<const std::int64_t> elements, Shape shape)
    : TensorView(DType::Int64, std::move(shape), std::as_bytes(elements)) {}

} // namespace dtc
