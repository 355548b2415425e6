// The types in which tensors are computed on. Arithmetic is always fp32; the others only store.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

namespace dtc::format {

enum class Precision : std::uint8_t { F32, BF16, F16 };

enum class BFloat16 : std::uint16_t {};
enum class Float16 : std::uint16_t {};

constexpr std::int64_t widthOf(Precision precision) { return precision == Precision::F32 ? 4 : 2; }

/// Calls `function.operator()<T>()`, where T is the C++ type of `precision`.
template <typename Function>
[[gnu::always_inline]] inline auto withType(Precision precision, Function function) {
  if (precision == Precision::F32)
    return function.template operator()<float>();
  if (precision == Precision::BF16)
    return function.template operator()<BFloat16>();
  return function.template operator()<Float16>();
}

/// Drops the low `count` bits of an integer, or of a vector of them, rounding to nearest even.
template <typename Bits>
[[gnu::always_inline]] inline Bits roundOff(Bits bits, unsigned count) {
  return (bits + ((1U << (count - 1)) - 1) + ((bits >> count) & 1U)) >> count;
}

inline constexpr std::uint32_t kBFloat16NaN = 0x7fc0;
/// What turns an fp16 exponent, in the place of an fp32 one, into that.
inline constexpr std::uint32_t kFloat16Rebias = (127U - 15U) << 23;

// The conversions select rather than branch, so that loops over them vectorize.

inline float widen(float value) { return value; }

inline float widen(BFloat16 value) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(value) << 16);
}

inline float widen(Float16 value) {
  const auto bits = static_cast<std::int32_t>(value);
  const std::int32_t magnitude = bits & 0x7fff;
  const std::uint32_t normal = (magnitude << 13) + kFloat16Rebias;
  const auto subnormal = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  const std::uint32_t finite = magnitude < 0x0400 ? subnormal : normal;
  return std::bit_cast<float>(((bits & 0x8000U) << 16) | finite |
                              (magnitude >= 0x7c00 ? 0x7f800000U : 0));
}

inline bool isZero(float value) { return value == 0; }

template <typename Half>
bool isZero(Half value) {
  return (static_cast<std::uint16_t>(value) & 0x7fff) == 0;
}

/// Rounds to nearest even. What is too large becomes infinite, and NaN stays NaN.
template <typename T>
T narrow(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const auto magnitude = static_cast<std::int32_t>(bits & 0x7fffffff);
  const bool isNaN = magnitude > 0x7f800000;
  if constexpr (std::is_same_v<T, BFloat16>) {
    return static_cast<T>(isNaN ? kBFloat16NaN : roundOff(bits, 16));
  } else if constexpr (std::is_same_v<T, Float16>) {
    // The last place of 0.5 is that of a subnormal, so the addition does the rounding.
    const auto size = std::bit_cast<float>(magnitude);
    const std::uint32_t subnormal =
        std::bit_cast<std::uint32_t>(size + 0.5F) - std::bit_cast<std::uint32_t>(0.5F);
    const std::uint32_t normal = roundOff(magnitude - kFloat16Rebias, 13);
    const std::uint32_t finite = size < 0x1p-14F ? subnormal : normal;
    const std::uint32_t beyond = isNaN ? 0x7e00 : 0x7c00;
    return static_cast<T>(((bits >> 16) & 0x8000) | (size < 0x1p16F ? finite : beyond));
  } else {
    return value;
  }
}

} // namespace dtc::format
