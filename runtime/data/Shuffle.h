#pragma once

#include <cstdint>

namespace dtc::runtime {

/// A seeded permutation of [0, count) that needs no memory: a Feistel network over the next power
/// of two, applied again until it lands in range. A checkpoint's data position means something only
/// under this very permutation, so it must never change.
class Shuffle {
public:
  Shuffle(std::int64_t count, std::uint64_t seed, std::int64_t epoch);

  std::int64_t operator()(std::int64_t index) const;

private:
  std::uint64_t permuteBits(std::uint64_t value) const;

  std::uint64_t count;
  std::uint64_t key;
  unsigned bits;
};

} // namespace dtc::runtime
