// FlashAttention-2's forward pass on tensor cores: a block's queries meet the keys a step at a
// time, and keep a running maximum and sum for their softmax.
#include "runtime/cuda/kernels/Flash.cuh"

namespace dtc::runtime::gpu {

template <typename T, int Size>
DTC_DEVICE void flashForward(const AttentionParameter &p) {
  constexpr int kOwned = flashForwardShape(Size).owned;
  constexpr int kStep = flashForwardShape(Size).step;
  using Scores = Accumulator<kOwned, kStep>;
  struct Shared {
    Staged<T, kOwned, Size> queries;
    KeySteps<T, kStep, Size> steps;
  };
  Shared &shared = sharedAs<Shared, flashForwardShape(Size).sharedBytes(Size)>();
  const OwnedQueries<kOwned> owned(p);
  const Head &head = owned.head;
  shared.queries.startCopy(ofQueries<T>(head, p.query), owned.first);

  Accumulator<kOwned, Size> output;
  float maxima[Scores::kRows];
  float totals[Scores::kRows] = {};
  uint64_t lineKeys[Scores::kRows];
  unrolled<Scores::kRows>([&](int i) {
    maxima[i] = kLowestScore;
    lineKeys[i] = head.lineKey(owned.first + Scores::row(i));
  });

  // Without a mask, the scale waits for the change to base 2, which saves a multiplication.
  const float scaleLeft = p.masked ? 1 : p.scale;
  const auto weightOf = [&](float difference) {
    return fastExp2(difference * (scaleLeft * kLog2E));
  };

  const int warpQuery = owned.first + Scores::warpRow();
  shared.steps.forEach(head, keyEnd(p, owned.first + kOwned), [&](auto &step, int key) {
    if (warpQuery >= p.queries || key >= keyEnd(p, warpQuery + Scores::kWarpRows))
      return;
    Scores scores;
    scores.addProduct(shared.queries, step.keys);
    if (p.masked)
      Scores::forEach([&](int i, int j) {
        scores(i, j) =
            head.maskedScore(scores(i, j), owned.first + Scores::row(i), key + Scores::column(j));
      });
    if (!isSeen(p, warpQuery, key + kStep - 1))
      Scores::forEach([&](int i, int j) {
        if (key + Scores::column(j) >= keyEnd(p, owned.first + Scores::row(i) + 1))
          scores(i, j) = -INFINITY;
      });

    unrolled<Scores::kRows>([&](int i) {
      float maximum = maxima[i];
      unrolled<Scores::kColumns>([&](int j) { maximum = fmaxf(maximum, scores(i, j)); });
      maximum = maxOverLanes<kQuad>(maximum);
      const float correction = weightOf(maxima[i] - maximum);
      maxima[i] = maximum;
      totals[i] *= correction;
      output.scaleRow(i, correction);
      unrolled<Scores::kColumns>([&](int j) {
        scores(i, j) = weightOf(scores(i, j) - maximum);
        totals[i] += scores(i, j);
      });
    });
    if (p.dropout > 0)
      Scores::forEach([&](int i, int j) {
        if (!isKept(p, lineKeys[i], key + Scores::column(j)))
          scores(i, j) = 0;
      });
    output.addProduct(scores, step.values);
  });

  unrolled<Scores::kRows>([&](int i) {
    const Softmax softmax{maxima[i] * scaleLeft, sumOverLanes<kQuad>(totals[i])};
    output.scaleRow(i, softmax.outputFactor(p));
    if (const int query = owned.first + Scores::row(i); query < p.queries && lane() % kQuad == 0)
      head.perQuery(p.logSumExp)[query] = softmax.logSumExp();
  });
  output.store(shared.queries, ofQueries<T>(head, p.output), owned.first);
}

DTC_FLASH_KERNELS(flashForward)

} // namespace dtc::runtime::gpu
