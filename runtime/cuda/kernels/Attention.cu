// FlashAttention-2 on CUDA cores, for any type, head size and alignment. A block owns a tile of
// positions and some columns of the result, so wide heads compute their scores more than once.
#include "runtime/cuda/kernels/Head.cuh"
#include "runtime/cuda/kernels/Tiles.cuh"

namespace dtc::runtime::gpu {
namespace {

using Sums = Patch[kAttentionSpans];

/// The part of a result that this block makes.
struct Share {
  DTC_DEVICE Share(const AttentionParameter &p, int positions, int heads) {
    constexpr int kColumns = kAttentionSpans * kTile;
    Digits block{blockIdx.x};
    column = block.take(divideUp(p.headSize, kColumns)) * kColumns;
    columns = min(p.headSize - column, kColumns);
    first = block.take(divideUp(positions, kTile)) * kTile;
    count = clip(positions - first);
    head = block.take(heads);
    sequence = static_cast<int>(block.rest);
  }

  template <typename Factor>
  DTC_DEVICE void store(Sums &sums, const Matrix &to, Factor factorOfRow) const {
#pragma unroll
    for (int span = 0; span < kAttentionSpans; ++span) {
      Patch::forEach([&](int i, int j) { sums[span].values[i][j] *= factorOfRow(i); });
      sums[span].store(to.from(first, column + span * kTile), count, columns - span * kTile);
    }
  }

  int column, columns, first, count, head, sequence;
};

DTC_DEVICE Matrix ofQueries(const Head &head, const HeadsParameter &heads) {
  return Matrix{heads.address, heads.positionStride, 1, head.p.precision}.advanced(
      head.queryOffset(heads));
}

DTC_DEVICE Matrix ofKeys(const Head &head, const HeadsParameter &heads) {
  return Matrix{heads.address, heads.positionStride, 1, head.p.precision}.advanced(
      head.keyOffset(heads));
}

/// What the backward pass needs to know of a query.
struct Query {
  /// Turns a score into the weight that dropout left, and that weight's gradient into the score's.
  DTC_DEVICE void differentiate(const Head &head, int key, float &score, float &gradient) const {
    const AttentionParameter &p = head.p;
    const float weight = expf(head.score(score, position, key) - logSumExp);
    const float kept = p.dropout == 0 || isKept(p, lineKey, key) ? p.keptScale : 0;
    const bool counts = position < p.queries && isSeen(p, position, key);
    score = counts ? weight * kept : 0;
    gradient = counts ? weight * (gradient * kept - delta) : 0;
  }

  int position;
  float logSumExp;
  float delta;
  uint64_t lineKey;
};

DTC_DEVICE float ofQuery(const Head &head, Address values, int query) {
  return query < head.p.queries ? head.perQuery(values)[query] : 0;
}

} // namespace

extern "C" __global__ void __launch_bounds__(kTileThreads) attend(const AttentionParameter p) {
  __shared__ Multiplier multiplier;
  const Share share(p, p.queries, p.heads);
  const Head head{p, share.sequence, share.head};
  float maxima[Patch::kSide];
  float totals[Patch::kSide] = {};
  uint64_t lineKeys[Patch::kSide];
  Patch::forEachRow([&](int i) {
    maxima[i] = kLowestScore;
    lineKeys[i] = head.lineKey(share.first + Patch::row(i));
  });

  Sums output;
  for (int key = 0; key < keyEnd(p, share.first + kTile); key += kTile) {
    const int keys = clip(p.keys - key);
    Patch scores = multiplier.product(ofQueries(head, p.query).from(share.first, 0), share.count,
                                      ofKeys(head, p.key).from(key, 0), keys, p.headSize);
    Patch::forEachRow([&](int i) {
      float (&row)[Patch::kSide] = scores.values[i];
      float maximum = maxima[i];
      Patch::forEachRow([&](int j) {
        const int query = share.first + Patch::row(i);
        const int column = key + Patch::column(j);
        row[j] = isSeen(p, query, column) ? head.score(row[j], query, column) : -INFINITY;
        maximum = fmaxf(maximum, row[j]);
      });
      maximum = maxOverLanes<Patch::kLanes>(maximum);
      const float correction = expf(maxima[i] - maximum);
      maxima[i] = maximum;
      totals[i] *= correction;
      Patch::forEachRow([&](int j) {
        row[j] = expf(row[j] - maximum);
        totals[i] += row[j];
        if (p.dropout > 0 && !isKept(p, lineKeys[i], key + Patch::column(j)))
          row[j] = 0;
        for (Patch &patch : output)
          patch.values[i][j] *= correction;
      });
    });
    multiplier.addWeighted(output, scores, ofKeys(head, p.value).from(key, share.column), keys,
                           share.columns);
  }

  Patch::forEachRow([&](int i) {
    const Softmax softmax{maxima[i], sumOverLanes<Patch::kLanes>(totals[i])};
    if (share.column + Patch::column(0) == 0 && Patch::row(i) < share.count)
      head.perQuery(p.logSumExp)[share.first + Patch::row(i)] = softmax.logSumExp();
    totals[i] = softmax.outputFactor(p);
  });
  share.store(output, ofQueries(head, p.output), [&](int i) { return totals[i]; });
}

extern "C" __global__ void __launch_bounds__(kTileThreads)
    attendQueryGradient(const AttentionParameter p) {
  __shared__ Multiplier multiplier;
  const Share share(p, p.queries, p.heads);
  const Head head{p, share.sequence, share.head};
  const Matrix outputGradient = ofQueries(head, p.outputGradient);
  Query queries[Patch::kSide];
  Patch::forEachRow([&](int i) {
    const int query = share.first + Patch::row(i);
    float delta = 0;
#pragma unroll 1
    for (int column = lane() % Patch::kLanes; column < p.headSize && query < p.queries;
         column += Patch::kLanes)
      delta += ofQueries(head, p.output)(query, column) * outputGradient(query, column);
    delta = sumOverLanes<Patch::kLanes>(delta);
    if (share.column + Patch::column(0) == 0 && query < p.queries)
      head.perQuery(p.deltas)[query] = delta;
    queries[i] = {query, ofQuery(head, p.logSumExp, query), delta, head.lineKey(query)};
  });

  Sums sums;
  for (int key = 0; key < keyEnd(p, share.first + kTile); key += kTile) {
    const int keys = clip(p.keys - key);
    Patch scores = multiplier.product(ofQueries(head, p.query).from(share.first, 0), share.count,
                                      ofKeys(head, p.key).from(key, 0), keys, p.headSize);
    Patch gradients = multiplier.product(outputGradient.from(share.first, 0), share.count,
                                         ofKeys(head, p.value).from(key, 0), keys, p.headSize);
    Patch::forEach([&](int i, int j) {
      queries[i].differentiate(head, key + Patch::column(j), scores.values[i][j],
                               gradients.values[i][j]);
    });
    multiplier.addWeighted(sums, gradients, ofKeys(head, p.key).from(key, share.column), keys,
                           share.columns);
  }
  share.store(sums, ofQueries(head, p.queryGradient), [&](int) { return p.scale; });
}

/// Tiles are transposed here, with a row for each key.
extern "C" __global__ void __launch_bounds__(kTileThreads)
    attendKeyGradients(const AttentionParameter p) {
  __shared__ Multiplier multiplier;
  const Share share(p, p.keys, p.heads / p.groupSize);
  const Head group{p, share.sequence, share.head * p.groupSize};
  Sums keySums;
  Sums valueSums;
  for (int member = 0; member < p.groupSize; ++member) {
    const Head head{p, share.sequence, group.head + member};
    for (int first = p.causal ? share.first : 0; first < p.queries; first += kTile) {
      const int count = clip(p.queries - first);
      const Matrix queries = ofQueries(head, p.query).from(first, 0);
      const Matrix outputGradient = ofQueries(head, p.outputGradient).from(first, 0);
      Patch scores = multiplier.product(ofKeys(group, p.key).from(share.first, 0), share.count,
                                        queries, count, p.headSize);
      Patch gradients = multiplier.product(ofKeys(group, p.value).from(share.first, 0), share.count,
                                           outputGradient, count, p.headSize);
      Patch::forEachRow([&](int j) {
        const int position = first + Patch::column(j);
        const Query query{position, ofQuery(head, p.logSumExp, position),
                          ofQuery(head, p.deltas, position), head.lineKey(position)};
        Patch::forEachRow([&](int i) {
          query.differentiate(head, share.first + Patch::row(i), scores.values[i][j],
                              gradients.values[i][j]);
        });
      });
      multiplier.addWeighted(valueSums, scores, outputGradient.from(0, share.column), count,
                             share.columns);
      multiplier.addWeighted(keySums, gradients, queries.from(0, share.column), count,
                             share.columns);
    }
  }
  share.store(keySums, ofKeys(group, p.keyGradient), [&](int) { return p.scale; });
  share.store(valueSums, ofKeys(group, p.valueGradient), [](int) { return 1.0F; });
}

} // namespace dtc::runtime::gpu
