// FlashAttention-2's forward pass: a tile of queries meets the keys a tile at a time, and keeps a
// running maximum and sum for its softmax.
#include "runtime/cpu/kernels/AttentionTiles.h"
#include "runtime/cpu/kernels/Entries.h"

#include <cmath>

namespace dtc::runtime::DTC_ISA {
namespace {

class Forward {
public:
  Forward(const AttentionHead &head, float *scratch) : head(head), layout(scratch) {}

  std::size_t scratchSize() const { return layout.size(); }

  void run(std::int64_t firstQuery) {
    const std::int64_t queries = std::min(kAttentionTile, head.queries - firstQuery);
    copyPadded(head.query.from(firstQuery, 0).transposed(), size, queries, queryT);
    for (std::int64_t query = 0; query < roundUp(queries, kPanel); query += kLanes)
      scaleColumns(queryT, size, query, splat(head.scale));
    // Finite, since a query may see none of a tile's keys.
    maxima.fill(splat(std::numeric_limits<float>::lowest()));

    for (std::int64_t key = 0; key < keyEnd(head, firstQuery); key += kAttentionTile) {
      const Tile tile(head, firstQuery, key);
      if (tile.keys == 0)
        continue;
      // Where they lie, positions are far apart and may all compete for a few cache sets.
      copyBlock(head.key.from(key, 0), tile.keys, size, keys);
      copyBlock(head.value.from(key, 0), tile.keys, size, values);
      for (std::int64_t panel = 0; panel < queries; panel += kPanel)
        attendPanel(tile, firstQuery, panel);
    }

    for (std::int64_t query = 0; query < queries; query += kLanes) {
      // A query that saw no key keeps its zeros, and gets a log-sum-exp of 0.
      Vector &sum = sums[query / kLanes];
      maxima[query / kLanes] = sum == 0 ? Vector{} : maxima[query / kLanes];
      sum = sum == 0 ? splat(1) : sum;
      scaleColumns(outputT, size, query, 1.0F / sum);
    }
    copyBlock(outputT.transposed(), queries, size, head.output.from(firstQuery, 0));
    for (std::int64_t query = 0; query < queries; ++query)
      head.logSumExp[firstQuery + query] =
          maxima[query / kLanes][query % kLanes] + std::log(sums[query / kLanes][query % kLanes]);
  }

private:
  void attendPanel(const Tile &tile, std::int64_t firstQuery, std::int64_t panel) {
    const std::int64_t seen = tile.keysSeenBy(panel);
    const Rows weights = scores.from(0, panel);
    multiplyBlock({seen, kPanel, size, keys, queryT.from(0, panel), weights, {}});
    tile.applyMasks(scores, panel, maskT);
    for (std::int64_t query = panel; query < panel + kPanel; query += kLanes) {
      exponentiate(tile, seen, query);
      if (head.dropout > 0)
        drop(Dropout(head, firstQuery + query), tile, seen, query);
    }
    const Rows output = outputT.from(0, panel);
    multiplyBlock({size, kPanel, seen, values.transposed(), weights, output,
                   tile.firstKey > 0 ? Strided(output) : Strided()});
  }

  /// Turns the scores of a vector of queries into weights relative to their new maxima, and
  /// rescales what earlier tiles have summed.
  void exponentiate(const Tile &tile, std::int64_t seen, std::int64_t query) {
    const Rows column = scores.from(0, query);
    const Vector before = maxima[query / kLanes];
    Vector maximum = before;
    for (std::int64_t key = 0; key < seen; ++key)
      maximum = max(maximum, load(column[key]));
    Vector sum = {};
    for (std::int64_t key = 0; key < seen; ++key) {
      const Vector weight = exp(load(column[key]) - maximum);
      store(column[key], weight);
      sum += weight;
    }
    if (tile.firstKey > 0) {
      const Vector correction = exp(before - maximum);
      sum += sums[query / kLanes] * correction;
      scaleColumns(outputT, size, query, correction);
    }
    maxima[query / kLanes] = maximum;
    sums[query / kLanes] = sum;
  }

  void drop(const Dropout &dropout, const Tile &tile, std::int64_t seen, std::int64_t query) {
    const Rows column = scores.from(0, query);
    for (std::int64_t key = 0; key < seen; ++key)
      store(column[key], load(column[key]) * dropout.factors(tile.firstKey + key));
  }

  const AttentionHead &head;
  std::int64_t size = head.headSize;
  ScratchLayout layout;
  Rows keys = layout.take(kAttentionTile, size);
  Rows values = layout.take(kAttentionTile, size);
  Rows scores = layout.take(kAttentionTile, kTileStride);
  /// Transposed: [size, queries]. The queries are scaled.
  Rows queryT = layout.take(size, kTileStride);
  Rows outputT = layout.take(size, kTileStride);
  Rows maskT = layout.take(kAttentionTile, kPanel);
  std::array<Vector, kAttentionTile / kLanes> maxima = {};
  std::array<Vector, kAttentionTile / kLanes> sums = {};
};

} // namespace

std::size_t attendScratch(const AttentionHead &head) {
  return Forward(head, nullptr).scratchSize();
}

void attend(const AttentionHead &head, std::int64_t firstQuery, float *scratch) {
  Forward(head, scratch).run(firstQuery);
}

} // namespace dtc::runtime::DTC_ISA
