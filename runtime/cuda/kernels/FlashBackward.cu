// Flash attention's backward pass on tensor cores. One kernel owns queries and one owns keys. Both
// compute the scores again, and in return no two blocks add to the same gradient.
#include "runtime/cuda/kernels/Flash.cuh"

namespace dtc::runtime::gpu {

/// The dot product of a query's output with its gradient, by the four lanes that hold its row.
template <typename T, int Size>
DTC_DEVICE float deltaOf(const Head &head, int query) {
  struct alignas(16) Pack {
    T values[kPack];
  };
  const auto packOf = [&](const HeadsParameter &heads, int index) {
    const Positions<T> positions = ofQueries<T>(head, heads);
    return reinterpret_cast<const Pack *>(positions.values + query * positions.stride)[index];
  };
  float sum = 0;
  if (query < head.p.queries)
    unrolled<Size / kPack / kQuad>([&](int pass) {
      const Pack output = packOf(head.p.output, pass * kQuad + lane() % kQuad);
      const Pack gradient = packOf(head.p.outputGradient, pass * kQuad + lane() % kQuad);
      unrolled<kPack>([&](int k) { sum += widen(output.values[k]) * widen(gradient.values[k]); });
    });
  return sumOverLanes<kQuad>(sum);
}

/// Where element (i, j) of a tile of scores lies, and its query's log-sum-exp.
struct Place {
  int query;
  int key;
  float logSumExp;
};

/// Turns products of queries and keys into the softmax's weights.
template <typename Scores, typename PlaceOf>
DTC_DEVICE void weigh(const Head &head, Scores &scores, PlaceOf placeOf) {
  // A mask may be so low that only the difference survives the change to base 2.
  if (head.p.masked)
    Scores::forEach([&](int i, int j) {
      const auto [query, key, logSumExp] = placeOf(i, j);
      scores(i, j) = (head.maskedScore(scores(i, j), query, key) - logSumExp) * kLog2E;
    });
  else
    Scores::forEach([&](int i, int j) {
      scores(i, j) = scores(i, j) * (head.p.scale * kLog2E) - placeOf(i, j).logSumExp * kLog2E;
    });
  Scores::forEach([&](int i, int j) { scores(i, j) = fastExp2(scores(i, j)); });
}

template <typename T, int Size>
DTC_DEVICE void flashQueryGradient(const AttentionParameter &p) {
  constexpr int kOwned = flashBackwardShape(Size).owned;
  constexpr int kStep = flashBackwardShape(Size).step;
  using Scores = Accumulator<kOwned, kStep>;
  struct Shared {
    Staged<T, kOwned, Size> queries;
    Staged<T, kOwned, Size> outputGradients;
    KeySteps<T, kStep, Size> steps;
  };
  Shared &shared = sharedAs<Shared, flashBackwardShape(Size).sharedBytes(Size)>();
  const OwnedQueries<kOwned> owned(p);
  const Head &head = owned.head;
  shared.queries.startCopy(ofQueries<T>(head, p.query), owned.first);
  shared.outputGradients.startCopy(ofQueries<T>(head, p.outputGradient), owned.first);

  float logSums[Scores::kRows];
  float deltas[Scores::kRows];
  uint64_t lineKeys[Scores::kRows];
  unrolled<Scores::kRows>([&](int i) {
    const int query = owned.first + Scores::row(i);
    logSums[i] = query < p.queries ? head.perQuery(p.logSumExp)[query] : 0;
    deltas[i] = deltaOf<T, Size>(head, query);
    lineKeys[i] = head.lineKey(query);
    if (query < p.queries && lane() % kQuad == 0)
      head.perQuery(p.deltas)[query] = deltas[i];
  });

  Accumulator<kOwned, Size> sums;
  const int warpQuery = owned.first + Scores::warpRow();
  shared.steps.forEach(head, keyEnd(p, owned.first + kOwned), [&](auto &step, int key) {
    if (warpQuery >= p.queries || key >= keyEnd(p, warpQuery + Scores::kWarpRows))
      return;
    Scores weights;
    Scores gradients;
    weights.addProduct(shared.queries, step.keys);
    weigh(head, weights, [&](int i, int j) {
      return Place{owned.first + Scores::row(i), key + Scores::column(j), logSums[i]};
    });
    gradients.addProduct(shared.outputGradients, step.values);
    if (p.dropout > 0)
      Scores::forEach([&](int i, int j) {
        gradients(i, j) *= isKept(p, lineKeys[i], key + Scores::column(j)) ? p.keptScale : 0;
      });
    Scores::forEach(
        [&](int i, int j) { gradients(i, j) = weights(i, j) * (gradients(i, j) - deltas[i]); });
    if (!isSeen(p, warpQuery, key + kStep - 1))
      Scores::forEach([&](int i, int j) {
        if (key + Scores::column(j) >= keyEnd(p, owned.first + Scores::row(i) + 1))
          gradients(i, j) = 0;
      });
    sums.addProduct(gradients, step.keys);
  });

  unrolled<Scores::kRows>([&](int i) { sums.scaleRow(i, p.scale); });
  sums.store(shared.queries, ofQueries<T>(head, p.queryGradient), owned.first);
}

/// Queries past the end are all zeros, and so add nothing.
template <typename T, int Step, int Size>
struct QueryStep {
  DTC_DEVICE void startCopy(const Head &head, int first) {
    const AttentionParameter &p = head.p;
    queries.startCopy(ofQueries<T>(head, p.query), first);
    outputGradients.startCopy(ofQueries<T>(head, p.outputGradient), first);
    if (thread() >= Step)
      return;
    const int query = first + thread();
    gpu::startCopy<4>(&logSums[thread()], head.perQuery(p.logSumExp), query, query < p.queries);
    gpu::startCopy<4>(&deltas[thread()], head.perQuery(p.deltas), query, query < p.queries);
    lineKeys[thread()] = head.lineKey(query);
  }

  Staged<T, Step, Size> queries;
  Staged<T, Step, Size> outputGradients;
  float logSums[Step];
  float deltas[Step];
  uint64_t lineKeys[Step];
};

/// Scores are transposed here, with a row for each key.
template <typename T, int Size>
DTC_DEVICE void flashKeyGradients(const AttentionParameter &p) {
  constexpr int kOwned = flashBackwardShape(Size).owned;
  constexpr int kStep = flashBackwardShape(Size).step;
  using Scores = Accumulator<kOwned, kStep>;
  struct Shared {
    Staged<T, kOwned, Size> keys;
    Staged<T, kOwned, Size> values;
    QueryStep<T, kStep, Size> steps[2];
  };
  Shared &shared = sharedAs<Shared, flashBackwardShape(Size).sharedBytes(Size)>();
  Digits block{blockIdx.x};
  const int firstKey = block.take(divideUp(p.keys, kOwned)) * kOwned;
  const int firstHead = block.take(p.heads / p.groupSize) * p.groupSize;
  const Head group{p, static_cast<int>(block.rest), firstHead};
  shared.keys.startCopy(ofKeys<T>(group, p.key), firstKey);
  shared.values.startCopy(ofKeys<T>(group, p.value), firstKey);

  Accumulator<kOwned, Size> keySums;
  Accumulator<kOwned, Size> valueSums;
  const int warpKey = firstKey + Scores::warpRow();
  const auto visit = [&](const QueryStep<T, kStep, Size> &step, const Head &head, int query) {
    Scores weights;
    Scores gradients;
    weights.addProduct(shared.keys, step.queries);
    weigh(head, weights, [&](int i, int j) {
      return Place{query + Scores::column(j), firstKey + Scores::row(i),
                   step.logSums[Scores::column(j)]};
    });
    gradients.addProduct(shared.values, step.outputGradients);
    if (p.causal && query < warpKey + Scores::kWarpRows)
      Scores::forEach([&](int i, int j) {
        if (query + Scores::column(j) < firstKey + Scores::row(i))
          weights(i, j) = 0;
      });
    const auto differentiate = [&](auto keptAt) {
      Scores::forEach([&](int i, int j) {
        const float kept = keptAt(i, j);
        gradients(i, j) = weights(i, j) * (gradients(i, j) * kept - step.deltas[Scores::column(j)]);
        weights(i, j) *= kept;
      });
    };
    if (p.dropout > 0)
      differentiate([&](int i, int j) {
        const uint64_t lineKey = step.lineKeys[Scores::column(j)];
        return isKept(p, lineKey, firstKey + Scores::row(i)) ? p.keptScale : 0;
      });
    else
      differentiate([](int, int) { return 1.0F; });
    valueSums.addProduct(weights, step.outputGradients);
    keySums.addProduct(gradients, step.queries);
  };

  // The steps go through the queries of each head of the group in turn.
  const int firstQuery = p.causal ? firstKey : 0;
  Head next = group;
  int nextQuery = firstQuery;
  shared.steps[0].startCopy(next, nextQuery);
#pragma unroll 1
  for (int buffer = 0; next.head < firstHead + p.groupSize; buffer ^= 1) {
    const Head head = next;
    const int query = nextQuery;
    nextQuery += kStep;
    if (nextQuery >= p.queries) {
      nextQuery = firstQuery;
      ++next.head;
    }
    finishCopies();
    if (next.head < firstHead + p.groupSize)
      shared.steps[buffer ^ 1].startCopy(next, nextQuery);
    if (isSeen(p, query + kStep - 1, warpKey))
      visit(shared.steps[buffer], head, query);
  }

  unrolled<Scores::kRows>([&](int i) { keySums.scaleRow(i, p.scale); });
  keySums.store(shared.keys, ofKeys<T>(group, p.keyGradient), firstKey);
  valueSums.store(shared.values, ofKeys<T>(group, p.valueGradient), firstKey);
}

DTC_FLASH_KERNELS(flashQueryGradient)
DTC_FLASH_KERNELS(flashKeyGradients)

} // namespace dtc::runtime::gpu
