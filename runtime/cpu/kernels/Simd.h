// Vectors of DTC_LANES floats. The build compiles this folder once per instruction set, each time
// into the namespace that DTC_ISA names.
#pragma once

#include "runtime/cpu/kernels/Kernels.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

namespace dtc::runtime::DTC_ISA {

inline constexpr std::int64_t kLanes = DTC_LANES;
inline constexpr std::int64_t kCacheLineBytes = 64;
inline constexpr std::int64_t kCacheLineFloats = kCacheLineBytes / sizeof(float);

using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));
using Bits = std::uint32_t __attribute__((vector_size(sizeof(Vector))));

/// Vectors of as many 16-bit values.
using HalfBits = std::uint16_t __attribute__((vector_size(sizeof(Vector) / 2)));
using Halves = _Float16 __attribute__((vector_size(sizeof(HalfBits))));

/// Reads `Count` values of any precision. Other lanes are 0.
template <std::int64_t Count = kLanes, typename T>
[[gnu::always_inline]] inline Vector load(const T *source) {
  std::conditional_t<std::is_same_v<T, float>, Vector, HalfBits> stored = {};
  std::memcpy(&stored, source, Count * sizeof(T));
  if constexpr (std::is_same_v<T, format::BFloat16>)
    return __builtin_bit_cast(Vector, __builtin_convertvector(stored, Bits) << 16);
  else if constexpr (std::is_same_v<T, format::Float16>)
    return __builtin_convertvector(__builtin_bit_cast(Halves, stored), Vector);
  else
    return stored;
}

/// The first `count` values from there on, and zeros.
template <typename T>
Vector loadFew(const T *source, std::int64_t count) {
  std::array<T, kLanes> few = {};
  std::copy_n(source, std::clamp<std::int64_t>(count, 0, kLanes), few.begin());
  return load(few.data());
}

inline void store(float *destination, Vector vector) {
  std::memcpy(destination, &vector, sizeof vector);
}

/// These two round as format::narrow does.
inline void store(format::BFloat16 *destination, Vector vector) {
  const Bits rounded = format::roundOff(__builtin_bit_cast(Bits, vector), 16);
  const Bits bits = vector == vector ? rounded : Bits{} + format::kBFloat16NaN;
  const auto stored = __builtin_convertvector(bits, HalfBits);
  std::memcpy(destination, &stored, sizeof stored);
}

inline void store(format::Float16 *destination, Vector vector) {
  const auto stored = __builtin_convertvector(vector, Halves);
  std::memcpy(destination, &stored, sizeof stored);
}

inline Vector splat(float value) { return value - Vector{}; }

inline Vector max(Vector a, Vector b) { return a > b ? a : b; }

/// Adds halves to halves.
template <typename Lanes>
[[gnu::always_inline]] inline float sumOfLanes(Lanes lanes) {
  constexpr std::size_t kHalf = sizeof lanes / sizeof(float) / 2;
  if constexpr (kHalf == 1)
    return lanes[0] + lanes[1];
  else
    return [&]<std::size_t... Lane>(std::index_sequence<Lane...>) {
      return sumOfLanes(__builtin_shufflevector(lanes, lanes, Lane...) +
                        __builtin_shufflevector(lanes, lanes, (kHalf + Lane)...));
    }(std::make_index_sequence<kHalf>());
}

/// 0, 1, 2...
inline Vector laneNumbers() {
  Vector numbers = {};
  for (int lane = 0; lane < kLanes; ++lane)
    numbers[lane] = static_cast<float>(lane);
  return numbers;
}

/// e^x for x up to a little above 0, to about one unit in the last place. Results too small to
/// matter beside 1 become 0, which keeps slow subnormal numbers out of the products that follow.
inline Vector exp(Vector x) {
  // Adding this leaves round(x / ln 2) + 127 in the low bits: the exponent field of a power of two.
  constexpr float kRounder = 0x1.8p23F + 127;
  const Vector rounded = (x * 0x1.715476p0F) + kRounder;
  const Vector power = rounded - kRounder;
  const Vector r = (x - (power * 0x1.62e4p-1F)) - (power * 0x1.7f7d1cp-20F);
  Vector series = splat(1.0F / 5040);
  for (float coefficient : {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F})
    series = (series * r) + coefficient;
  const auto twoToPower = __builtin_bit_cast(Vector, __builtin_bit_cast(Bits, rounded) << 23);
  return x < -60.0F ? Vector{} : series * twoToPower;
}

using Square = std::array<Vector, kLanes>;

/// Transposes by swapping off-diagonal blocks of side kLanes / 2, then kLanes / 4, and so on.
template <std::size_t Side = kLanes / 2, std::size_t... Lane>
[[gnu::always_inline]] inline void transpose(Square &square, std::index_sequence<Lane...> lanes) {
#pragma unroll
  for (std::size_t row = 0; row < kLanes; ++row) {
    if ((row & Side) != 0)
      continue;
    const Vector top = square[row];
    const Vector bottom = square[row + Side];
    square[row] =
        __builtin_shufflevector(top, bottom, ((Lane & Side) != 0 ? kLanes + Lane - Side : Lane)...);
    square[row + Side] =
        __builtin_shufflevector(top, bottom, ((Lane & Side) != 0 ? kLanes + Lane : Lane + Side)...);
  }
  if constexpr (Side > 1)
    transpose<Side / 2>(square, lanes);
}

} // namespace dtc::runtime::DTC_ISA
