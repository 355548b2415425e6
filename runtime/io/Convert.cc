#include "runtime/io/Convert.h"

#include "dtc/Error.h"

#include <cmath>
#include <cstdint>
#include <cstring>
#include <format>
#include <limits>
#include <utility>

namespace dtc::runtime {
namespace {

using Source = std::span<const std::byte>;
using Destination = std::span<std::byte>;

template <typename Value>
[[noreturn]] void throwOutOfRange(Value value, DType type) {
  throw InputError(std::format("the value {} does not fit in {}", value, toString(type)));
}

template <typename Half>
Half narrowInRange(float value, DType type) {
  const auto narrowed = format::narrow<Half>(value);
  if (std::isfinite(value) && std::isinf(format::widen(narrowed)))
    throwOutOfRange(value, type);
  return narrowed;
}

template <typename From, typename Function>
void transform(Source source, Destination destination, Function function) {
  const std::size_t count = source.size() / sizeof(From);
  for (std::size_t i = 0; i < count; ++i) {
    From element;
    std::memcpy(&element, source.data() + (i * sizeof element), sizeof element);
    const auto result = function(element);
    std::memcpy(destination.data() + (i * sizeof result), &result, sizeof result);
  }
}

template <typename From>
void convertIntegers(Source source, DType to, Destination destination) {
  if (to == DType::Float32) {
    transform<From>(source, destination, [](From value) { return static_cast<float>(value); });
    return;
  }
  transform<From>(source, destination, [](From value) {
    if (!std::in_range<std::int64_t>(value))
      throwOutOfRange(value, DType::Int64);
    return static_cast<std::int64_t>(value);
  });
}

template <typename From>
float toFloat32(From value) {
  return format::widen(value);
}

float toFloat32(double value) {
  if (std::isfinite(value) && std::abs(value) > std::numeric_limits<float>::max())
    throwOutOfRange(value, DType::Float32);
  return static_cast<float>(value);
}

template <typename From>
void convertFloats(Source source, DType to, Destination destination) {
  const auto narrowTo = [&]<typename Half>(Half) {
    transform<From>(source, destination,
                    [&](From value) { return narrowInRange<Half>(toFloat32(value), to); });
  };
  if (to == DType::Float16)
    narrowTo(format::Float16());
  else if (to == DType::BFloat16)
    narrowTo(format::BFloat16());
  else
    transform<From>(source, destination, [](From value) { return toFloat32(value); });
}

} // namespace

bool isConvertible(DType from, DType to) {
  if (from == to || to == DType::Float32)
    return true;
  if (to == DType::Int64)
    return !isFloat(from);
  return isFloat(from) && (to == DType::Float16 || to == DType::BFloat16);
}

void convert(DType from, Source source, DType to, Destination destination) {
  if (!isConvertible(from, to))
    throw InputError(std::format("{} cannot be converted to {}", toString(from), toString(to)));
  if (source.size() / byteWidth(from) * byteWidth(to) != destination.size())
    throw Error("the two sides of a conversion differ in length");
  if (from == to) {
    if (!source.empty())
      std::memcpy(destination.data(), source.data(), source.size());
    return;
  }

  switch (from) {
  case DType::Float32:
    convertFloats<float>(source, to, destination);
    break;
  case DType::Float64:
    convertFloats<double>(source, to, destination);
    break;
  case DType::Float16:
    convertFloats<format::Float16>(source, to, destination);
    break;
  case DType::BFloat16:
    convertFloats<format::BFloat16>(source, to, destination);
    break;
  case DType::Int64:
    convertIntegers<std::int64_t>(source, to, destination);
    break;
  case DType::Int32:
    convertIntegers<std::int32_t>(source, to, destination);
    break;
  case DType::Int16:
    convertIntegers<std::int16_t>(source, to, destination);
    break;
  case DType::Int8:
    convertIntegers<std::int8_t>(source, to, destination);
    break;
  case DType::UInt64:
    convertIntegers<std::uint64_t>(source, to, destination);
    break;
  case DType::UInt32:
    convertIntegers<std::uint32_t>(source, to, destination);
    break;
  case DType::UInt16:
    convertIntegers<std::uint16_t>(source, to, destination);
    break;
  case DType::UInt8:
  case DType::Bool:
    convertIntegers<std::uint8_t>(source, to, destination);
    break;
  }
}

std::optional<NonFinite> findNonFinite(Source bytes) {
  const auto count = static_cast<std::int64_t>(bytes.size() / sizeof(float));
  const auto at = [&](std::int64_t index) {
    float value = 0;
    std::memcpy(&value, &bytes[index * sizeof value], sizeof value);
    return value;
  };
  // With no early exit, the common case is a vector loop.
  int any = 0;
  for (std::int64_t index = 0; index < count; ++index)
    any |= std::isfinite(at(index)) ? 0 : 1;
  for (std::int64_t index = 0; any != 0; ++index)
    if (!std::isfinite(at(index)))
      return NonFinite{.index = index, .value = at(index)};
  return std::nullopt;
}

} // namespace dtc::runtime
