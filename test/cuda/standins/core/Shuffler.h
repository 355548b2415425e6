#pragma once

#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

namespace dtc::standin {

/// SplitMix64's finalizer.
inline std::uint64_t mix(std::uint64_t value) {
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

/// Seeded choices that are the same with every standard library.
class Shuffler {
public:
  explicit Shuffler(std::uint64_t seed) : state(seed) {}

  std::uint64_t below(std::uint64_t count) { return mix(state += 0x9e3779b97f4a7c15) % count; }

  /// The numbers below `count`, in any order.
  std::vector<std::uint64_t> permutation(std::uint64_t count) {
    std::vector<std::uint64_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    for (; count > 1; --count)
      std::swap(order[count - 1], order[below(count)]);
    return order;
  }

private:
  std::uint64_t state;
};

} // namespace dtc::standin
