#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace dtc {

enum class DType : std::uint8_t {
  Float32,
  Float64,
  Float16,
  BFloat16,
  Int64,
  Int32,
  Int16,
  Int8,
  UInt64,
  UInt32,
  UInt16,
  UInt8,
  Bool,
};

std::size_t byteWidth(DType type);
bool isFloat(DType type);
/// NumPy's name for the type, such as "float32".
std::string_view toString(DType type);

using Shape = std::vector<std::int64_t>;

/// Stands first in a model's shapes for the rows of a micro-batch, the one size left open.
inline constexpr std::int64_t kRows = -1;

/// Such as "[?, 64]".
std::string toString(const Shape &shape);
/// Throws InputError if a size is negative or the product overflows.
std::int64_t elementCount(const Shape &shape);

/// Row-major elements in memory that someone else owns.
struct TensorView {
  DType type = DType::Float32;
  Shape shape;
  std::span<const std::byte> bytes;

  TensorView() = default;
  /// These throw InputError unless the elements fill the shape exactly.
  TensorView(DType type, Shape shape, std::span<const std::byte> bytes);
  TensorView(std::span<const float> elements, Shape shape);
  TensorView(std::span<const std::int64_t> elements, Shape shape);
};

/// By name.
using TensorViews = std::map<std::string, TensorView, std::less<>>;

/// Row-major fp32 elements on the host.
struct Tensor {
  Shape shape;
  std::vector<float> values;

  TensorView view() const { return {values, shape}; }
};

} // namespace dtc
