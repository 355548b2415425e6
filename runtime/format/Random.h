// Counter-based random numbers. A number depends on a key and on its place in the whole logical
// tensor, never on who draws it or when. The interpreter, generated kernels and attention all
// follow this definition.
#pragma once

#include <array>
#include <cstdint>

namespace dtc::random {

inline constexpr std::uint64_t kGolden = 0x9e3779b97f4a7c15;
// The functions below copy these, since a GPU kernel cannot refer to an array of the host's.
inline constexpr std::array<std::uint64_t, 2> kWideMultipliers = {0xbf58476d1ce4e5b9,
                                                                  0x94d049bb133111eb};
inline constexpr std::array<std::uint32_t, 3> kNarrowMultipliers = {0xed5ad4bb, 0xac4c1b51,
                                                                    0x31848bab};

/// Derives a key from a key and a number. This is SplitMix64's output at position `number` + 1.
constexpr std::uint64_t deriveKey(std::uint64_t key, std::uint64_t number) {
  constexpr auto multipliers = kWideMultipliers;
  std::uint64_t x = key + ((number + 1) * kGolden);
  x = (x ^ (x >> 30)) * multipliers[0];
  x = (x ^ (x >> 27)) * multipliers[1];
  return x ^ (x >> 31);
}

/// A multiple of 2^-24 in [0, 1), for one place in a tensor. `column` is the last coordinate, and
/// `lineKey` is deriveKey(key, line), where `line` is the row-major index over all the others.
/// Rows count from the start of the whole batch. The arithmetic is 32-bit so that it vectorizes.
constexpr float uniform(std::uint64_t lineKey, std::uint32_t column) {
  constexpr auto multipliers = kNarrowMultipliers;
  std::uint32_t x = column + static_cast<std::uint32_t>(lineKey);
  x = (x ^ (x >> 17)) * multipliers[0];
  x ^= static_cast<std::uint32_t>(lineKey >> 32);
  x = (x ^ (x >> 11)) * multipliers[1];
  x = (x ^ (x >> 15)) * multipliers[2];
  return static_cast<float>(x >> 8) * 0x1p-24F;
}

} // namespace dtc::random
