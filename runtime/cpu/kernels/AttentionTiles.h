// What attention and its gradient share.
//
// Both hold scores transposed, as [keys, queries], with one query in each vector lane. A softmax
// then needs no reduction across lanes, and the head size need not be a multiple of anything.
#pragma once

#include "runtime/cpu/kernels/Blocks.h"
#include "runtime/format/Random.h"

#include <algorithm>
#include <limits>

namespace dtc::runtime::DTC_ISA {

/// The stride of a matrix with a column for each query of a tile. The extra cache line spreads its
/// columns over all the sets of the cache.
inline constexpr std::int64_t kTileStride = kAttentionTile + kCacheLineFloats;
inline constexpr float kMasked = -std::numeric_limits<float>::infinity();

/// Hands out the pieces of a scratch buffer. Given none, it only measures.
class ScratchLayout {
public:
  explicit ScratchLayout(float *scratch) : scratch(scratch) {}

  Rows take(std::int64_t rows, std::int64_t stride) {
    const Rows piece = {scratch != nullptr ? scratch + used : nullptr, stride};
    used += roundUp(rows * stride, kCacheLineFloats);
    return piece;
  }
  std::size_t size() const { return used; }

private:
  float *scratch;
  std::size_t used = 0;
};

/// A tile of keys as a tile of queries meets it.
struct Tile {
  Tile(const AttentionHead &head, std::int64_t firstQuery, std::int64_t firstKey)
      : firstKey(firstKey), keys(std::min(kAttentionTile, head.keys - firstKey)),
        queries(std::min(kAttentionTile, head.queries - firstQuery)),
        isDiagonal(head.causal && firstKey == firstQuery),
        mask(head.mask.from(firstQuery, firstKey)) {
    // The first tile starts the sums, so it is never empty.
    if (mask.data != nullptr)
      keys = std::max<std::int64_t>(keysLeftByMask(), firstKey == 0 ? 1 : 0);
  }

  /// How many keys some query of a panel sees. The scores of the rest are never computed.
  std::int64_t keysSeenBy(std::int64_t panel) const {
    return isDiagonal ? std::min(keys, panel + kPanel) : keys;
  }

  /// Adds the mask to a panel's scores, and hides later keys. `spare` is [keys, kPanel].
  void applyMasks(Rows scores, std::int64_t panel, Rows spare) const {
    if (mask.data != nullptr)
      addMask(scores, panel, spare);
    if (isDiagonal)
      hideLaterKeys(scores, panel);
  }

  std::int64_t firstKey;
  /// Without those at the end that the mask hides from all the queries.
  std::int64_t keys;
  std::int64_t queries;
  bool isDiagonal;

private:
  bool sharesOneMaskRow() const { return mask.rowStride == 0; }

  std::int64_t keysLeftByMask() const {
    std::int64_t end = 0;
    for (std::int64_t query = 0; query < (sharesOneMaskRow() ? 1 : queries); ++query)
      for (std::int64_t key = keys; key > end; --key)
        if (mask.at<float>(query)[key - 1] != kMasked)
          end = key;
    return end;
  }

  void addMask(Rows scores, std::int64_t panel, Rows spare) const {
    const std::int64_t seen = keysSeenBy(panel);
    const auto add = [&](auto termAt) {
      for (std::int64_t key = 0; key < seen; ++key) {
        for (std::int64_t column = 0; column < kPanel; column += kLanes) {
          float *score = scores[key] + panel + column;
          store(score, load(score) + termAt(key, column));
        }
      }
    };
    if (sharesOneMaskRow())
      return add([row = mask.at<float>(0)](std::int64_t key, std::int64_t) { return row[key]; });
    copyPadded(mask.from(panel, 0).transposed(), seen, std::min(kPanel, queries - panel), spare);
    add([=](std::int64_t key, std::int64_t column) { return load(spare[key] + column); });
  }

  void hideLaterKeys(Rows scores, std::int64_t panel) const {
    for (std::int64_t key = panel + 1; key < keysSeenBy(panel); ++key) {
      for (std::int64_t query = panel; query < panel + kPanel; query += kLanes) {
        float *score = scores[key] + query;
        const auto hidden = laneNumbers() < static_cast<float>(key - query);
        store(score, hidden ? splat(kMasked) : load(score));
      }
    }
  }

  Strided mask;
};

/// One past the last key that a tile of queries sees.
inline std::int64_t keyEnd(const AttentionHead &head, std::int64_t firstQuery) {
  return head.causal ? std::min(head.keys, firstQuery + kAttentionTile) : head.keys;
}

/// The dropout of a vector of queries.
class Dropout {
public:
  Dropout(const AttentionHead &head, std::int64_t firstQuery)
      : probability(head.dropout), gain(probability < 1 ? 1 / (1 - probability) : 0) {
    for (std::int64_t lane = 0; lane < kLanes; ++lane)
      lineKeys[lane] = random::deriveKey(head.randomKey, head.firstLine + firstQuery + lane);
  }

  /// What each query's weight for `key` is multiplied by.
  Vector factors(std::int64_t key) const {
    std::array<float, kLanes> draws;
#pragma clang loop vectorize_width(kLanes) unroll(disable)
    for (std::int64_t lane = 0; lane < kLanes; ++lane)
      draws[lane] = random::uniform(lineKeys[lane], static_cast<std::uint32_t>(key));
    return load(draws.data()) >= probability ? splat(gain) : Vector{};
  }

private:
  float probability;
  float gain;
  std::array<std::uint64_t, kLanes> lineKeys;
};

/// Multiplies a vector of columns by `factors`.
inline void scaleColumns(Rows matrix, std::int64_t rows, std::int64_t column, Vector factors) {
  for (std::int64_t row = 0; row < rows; ++row)
    store(matrix[row] + column, load(matrix[row] + column) * factors);
}

} // namespace dtc::runtime::DTC_ISA
