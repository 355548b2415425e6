// 16-bit floats. Written apart from the product's, so that a fault there cannot cancel out.
#pragma once

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <cstdint>

namespace dtc::standin {

enum class Half : std::uint8_t { F16, BF16 };

inline float widen(std::uint16_t bits, Half format) {
  if (format == Half::BF16)
    return std::bit_cast<float>(std::uint32_t{bits} << 16);
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  const float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                     : exponent == 0
                         ? static_cast<float>(fraction) * 0x1p-24F
                         : std::bit_cast<float>((exponent + 112) << 23 | fraction << 13);
  return bits & 0x8000 ? -size : size;
}

/// Rounds in the thread's current direction.
inline std::uint16_t narrow(double value, Half format) {
  if (std::isnan(value))
    return 0x7fff;
  const int places = format == Half::F16 ? 10 : 7;
  const int lowest = format == Half::F16 ? -14 : -126;
  const std::int64_t infinity = 0x7fff >> places << places;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isinf(value))
    return sign | infinity;

  const std::int64_t exponent =
      std::max<std::int64_t>((std::bit_cast<std::int64_t>(value) >> 52 & 2047) - 1023, lowest);
  const auto perLastPlace = std::bit_cast<double>((1023 + places - exponent) << 52);
  // The leading one, and any carry, add to the exponent.
  const std::int64_t bits =
      ((exponent - lowest) << places) + std::abs(std::llrint(value * perLastPlace));
  if (bits < infinity)
    return sign | bits;
  const int direction = std::fegetround();
  const bool outward = direction == FE_TONEAREST || direction == (sign ? FE_DOWNWARD : FE_UPWARD);
  return sign | (outward ? infinity : infinity - 1);
}

} // namespace dtc::standin
