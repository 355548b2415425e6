// FlashAttention-2's backward pass: each tile's weights are recomputed from the log-sum-exp.
#include "runtime/cpu/kernels/AttentionTiles.h"
#include "runtime/cpu/kernels/Entries.h"

namespace dtc::runtime::DTC_ISA {
namespace {

class Backward {
public:
  Backward(const AttentionHead &head, float *scratch) : head(head), layout(scratch) {}

  std::size_t scratchSize() const { return layout.size(); }

  void run(const AttentionHeadGradient &gradient) {
    if (gradient.opensGroup) {
      copyBlock(head.key, head.keys, size, keys);
      copyBlock(head.value, head.keys, size, values);
      std::memset(dKeys.data, 0, head.keys * padded * sizeof(float));
      std::memset(dValues.data, 0, head.keys * padded * sizeof(float));
    }
    for (firstQuery = 0; firstQuery < head.queries; firstQuery += kAttentionTile) {
      queries = std::min(kAttentionTile, head.queries - firstQuery);
      loadQueries(gradient.output);
      for (std::int64_t key = 0; key < keyEnd(head, firstQuery); key += kAttentionTile) {
        const Tile tile(head, firstQuery, key);
        if (tile.keys == 0)
          continue;
        for (std::int64_t panel = 0; panel < queries; panel += kPanel)
          differentiatePanel(tile, panel);
        addOverQueries(tile, weights, dOutput, dValues);
        addOverQueries(tile, dScores, query, dKeys);
      }
      copyBlock(dQueryT.transposed(), queries, size, gradient.query.from(firstQuery, 0));
    }
    if (gradient.closesGroup) {
      copyBlock(dKeys, head.keys, size, gradient.key);
      copyBlock(dValues, head.keys, size, gradient.value);
    }
  }

private:
  void loadQueries(const Strided &outputGradient) {
    copyPadded(head.query.from(firstQuery, 0), queries, size, query);
    copyPadded(outputGradient.from(firstQuery, 0), queries, size, dOutput);
    copyPadded(query.transposed(), size, queries, queryT);
    copyPadded(dOutput.transposed(), size, queries, dOutputT);
    copyPadded({head.logSumExp + firstQuery}, 1, queries, logSumExp);

    // The query gradient's buffer is free until the first tile.
    const Rows outputT = dQueryT;
    copyPadded(head.output.from(firstQuery, 0).transposed(), size, queries, outputT);
    for (std::int64_t column = 0; column < roundUp(queries, kPanel); column += kLanes) {
      scaleColumns(queryT, size, column, splat(head.scale));
      Vector sum = {};
      for (std::int64_t row = 0; row < size; ++row)
        sum += load(outputT[row] + column) * load(dOutputT[row] + column);
      store(meanGradient[0] + column, sum);
    }
  }

  /// Fills a panel of `weights` and `dScores`, and adds to its query gradients.
  void differentiatePanel(const Tile &tile, std::int64_t panel) {
    const std::int64_t seen = tile.keysSeenBy(panel);
    const Rows tileKeys = keys.from(tile.firstKey, 0);
    const Rows tileValues = values.from(tile.firstKey, 0);
    const auto panelOf = [&](Rows matrix) { return matrix.from(0, panel); };
    multiplyBlock({seen, kPanel, size, tileKeys, panelOf(queryT), panelOf(weights), {}});
    multiplyBlock({seen, kPanel, size, tileValues, panelOf(dOutputT), panelOf(dScores), {}});
    tile.applyMasks(weights, panel, maskT);
    for (std::int64_t column = panel; column < panel + kPanel; column += kLanes) {
      if (head.dropout > 0) {
        const Dropout dropout(head, firstQuery + column);
        differentiateSoftmax(
            seen, column, [&](std::int64_t key) { return dropout.factors(tile.firstKey + key); });
      } else {
        differentiateSoftmax(seen, column, [](std::int64_t) { return splat(1); });
      }
    }
    const Rows sums = panelOf(dQueryT);
    multiplyBlock({size, kPanel, seen, tileKeys.transposed(), panelOf(dScores), sums,
                   tile.firstKey > 0 ? Strided(sums) : Strided()});
  }

  /// Turns scores into the weights that the forward pass used, and the gradients of those weights
  /// into gradients of the unscaled scores.
  template <typename Factors>
  void differentiateSoftmax(std::int64_t seen, std::int64_t column, Factors dropoutFactors) const {
    const Vector normalizer = load(logSumExp[0] + column);
    const Vector mean = load(meanGradient[0] + column);
    const Vector scale = splat(head.scale);
    const Rows weight = weights.from(0, column);
    const Rows gradient = dScores.from(0, column);
    for (std::int64_t key = 0; key < seen; ++key) {
      const Vector probability = exp(load(weight[key]) - normalizer);
      const Vector factors = dropoutFactors(key);
      store(weight[key], probability * factors);
      store(gradient[key], probability * (((load(gradient[key]) * factors) - mean) * scale));
    }
  }

  /// sums[keys, size] += perKey[keys, queries] perQuery[queries, size], leaving out the panels of
  /// queries that come before a key.
  void addOverQueries(const Tile &tile, Rows perKey, Rows perQuery, Rows sums) const {
    const std::int64_t step = tile.isDiagonal ? kPanel : tile.keys;
    for (std::int64_t first = 0; first < tile.keys; first += step) {
      const Rows part = sums.from(tile.firstKey + first, 0);
      multiplyBlock({std::min(step, tile.keys - first), roundUp(size, kLanes), queries - first,
                     perKey.from(first, first), perQuery.from(first, 0), part, part});
    }
  }

  const AttentionHead &head;
  std::int64_t size = head.headSize;
  std::int64_t padded = roundUp(size, kPanel);
  std::int64_t firstQuery = 0;
  std::int64_t queries = 0;
  ScratchLayout layout;

  // All the keys of the group: [keys, size].
  Rows keys = layout.take(head.keys, size);
  Rows values = layout.take(head.keys, size);
  Rows dKeys = layout.take(head.keys, padded);
  Rows dValues = layout.take(head.keys, padded);

  // One tile of queries: [queries, size], or transposed. `queryT` is scaled.
  Rows query = layout.take(kAttentionTile, padded);
  Rows dOutput = layout.take(kAttentionTile, padded);
  Rows queryT = layout.take(size, kTileStride);
  Rows dOutputT = layout.take(size, kTileStride);
  Rows dQueryT = layout.take(size, kTileStride);
  Rows logSumExp = layout.take(1, kAttentionTile);
  /// Each query's mean of its weights' gradients, by weight. That equals output . dOutput.
  Rows meanGradient = layout.take(1, kAttentionTile);

  // One tile: [keys, queries].
  Rows weights = layout.take(kAttentionTile, kTileStride);
  Rows dScores = layout.take(kAttentionTile, kTileStride);
  Rows maskT = layout.take(kAttentionTile, kPanel);
};

} // namespace

std::size_t attendBackwardScratch(const AttentionHead &head) {
  return Backward(head, nullptr).scratchSize();
}

void attendBackward(const AttentionHeadGradient &gradient, float *scratch) {
  Backward(gradient.forward, scratch).run(gradient);
}

} // namespace dtc::runtime::DTC_ISA
