#include "runtime/data/Shuffle.h"

#include "runtime/format/Random.h"

#include <algorithm>
#include <bit>

namespace dtc::runtime {
namespace {

/// Keeps the order of rows apart from the other numbers that the seed gives.
constexpr std::uint64_t kShuffleStream = 0x73687566666c65;
/// A network over fewer bits reaches too few of the permutations.
constexpr int kMinBits = 6;
constexpr std::uint64_t kRoundPairs = 3;

} // namespace

Shuffle::Shuffle(std::int64_t count, std::uint64_t seed, std::int64_t epoch)
    : count(count), key(random::deriveKey(random::deriveKey(seed, kShuffleStream), epoch)),
      bits(std::max<int>(kMinBits, std::bit_width(this->count - 1))) {}

std::int64_t Shuffle::operator()(std::int64_t index) const {
  std::uint64_t value = permuteBits(index);
  while (value >= count)
    value = permuteBits(value);
  return static_cast<std::int64_t>(value);
}

std::uint64_t Shuffle::permuteBits(std::uint64_t value) const {
  const unsigned lowBits = bits / 2;
  const std::uint64_t lowMask = (std::uint64_t{1} << lowBits) - 1;
  const std::uint64_t highMask = (std::uint64_t{1} << (bits - lowBits)) - 1;
  std::uint64_t low = value & lowMask;
  std::uint64_t high = value >> lowBits;
  // A half has at most 32 bits, which leaves room above it for the round's number.
  for (std::uint64_t round = 0; round < 2 * kRoundPairs; round += 2) {
    high ^= random::deriveKey(key, (round << 32) | low) & highMask;
    low ^= random::deriveKey(key, ((round + 1) << 32) | high) & lowMask;
  }
  return (high << lowBits) | low;
}

} // namespace dtc::runtime
