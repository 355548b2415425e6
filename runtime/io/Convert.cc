#include "runtime/io/Convert.h"

#include "dtc/Error.h"

#include <bit>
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

float widenBFloat16(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

float widenFloat16(std::uint16_t bits) {
  const std::uint32_t sign = (bits & 0x8000U) << 16;
  const std::uint32_t magnitude = bits & 0x7fffU;
  std::uint32_t wide = (magnitude << 13) + ((127U - 15U) << 23);
  if (magnitude >= 0x7c00)
    wide |= 0x7f800000;
  else if (magnitude < 0x0400)
    wide = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>(sign | wide);
}

/// Drops the low `count` bits, rounding to nearest even.
std::uint32_t roundOff(std::uint32_t bits, unsigned count) {
  return (bits + (1U << (count - 1)) - 1 + ((bits >> count) & 1)) >> count;
}

template <typename Value>
[[noreturn]] void throwOutOfRange(Value value, DType type) {
  throw InputError(std::format("the value {} does not fit in {}", value, toString(type)));
}

std::uint16_t narrowToBFloat16(float value) {
  if (std::isnan(value))
    return 0x7fc0;
  const auto bits = static_cast<std::uint16_t>(roundOff(std::bit_cast<std::uint32_t>(value), 16));
  if (std::isfinite(value) && std::isinf(widenBFloat16(bits)))
    throwOutOfRange(value, DType::BFloat16);
  return bits;
}

std::uint16_t narrowToFloat16(float value) {
  const std::uint32_t sign = std::signbit(value) ? 0x8000 : 0;
  const float magnitude = std::abs(value);
  std::uint32_t bits = 0;
  if (!std::isfinite(value))
    bits = std::isnan(value) ? 0x7e00 : 0x7c00;
  else if (magnitude >= 65520.0F)
    throwOutOfRange(value, DType::Float16);
  else if (magnitude < 0x1p-14F)
    bits = static_cast<std::uint32_t>(std::nearbyint(magnitude * 0x1p24F));
  else
    bits = roundOff(std::bit_cast<std::uint32_t>(magnitude) - ((127U - 15U) << 23), 13);
  return static_cast<std::uint16_t>(sign | bits);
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

float narrowToFloat32(double value) {
  if (std::isfinite(value) && std::abs(value) > std::numeric_limits<float>::max())
    throwOutOfRange(value, DType::Float32);
  return static_cast<float>(value);
}

} // namespace

bool isConvertible(DType from, DType to) {
  if (from == to || to == DType::Float32)
    return true;
  if (to == DType::Int64)
    return !isFloat(from);
  return from == DType::Float32 && (to == DType::Float16 || to == DType::BFloat16);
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
    transform<float>(source, destination,
                     to == DType::Float16 ? narrowToFloat16 : narrowToBFloat16);
    break;
  case DType::Float64:
    transform<double>(source, destination, narrowToFloat32);
    break;
  case DType::Float16:
    transform<std::uint16_t>(source, destination, widenFloat16);
    break;
  case DType::BFloat16:
    transform<std::uint16_t>(source, destination, widenBFloat16);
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

} // namespace dtc::runtime
