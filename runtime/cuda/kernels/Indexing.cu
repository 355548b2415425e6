// Scatter-add and top-k. Neither result depends on the order in which threads run.
#include "runtime/cuda/kernels/Basics.cuh"

namespace dtc::runtime::gpu {
namespace {

/// Adds updates to one warp's columns, in the order given. It loads several at once and keeps the
/// latest row in registers, so a frequent index does not wait for memory each time.
class RowAdder {
public:
  DTC_DEVICE RowAdder(const ScatterParameter &p, int64_t firstColumn)
      : p(p), column(firstColumn + lane()) {}

  /// All lanes pass the same position.
  DTC_DEVICE void add(int64_t position) {
    if (lane() == waiting)
      queued = position;
    if (++waiting == kBatch)
      drain();
  }

  DTC_DEVICE void finish() {
    drain();
    moveTo(-1);
  }

private:
  static constexpr int kBatch = 8;
  static constexpr int kColumns = kScatterColumns / kWarp;

  template <typename Function>
  DTC_DEVICE void forEachColumn(Address rows, int64_t index, Function function) const {
#pragma unroll
    for (int j = 0; j < kColumns; ++j)
      if (column + j * kWarp < p.width)
        function(j, at<float>(rows)[index * p.width + column + j * kWarp]);
  }

  DTC_DEVICE void moveTo(int64_t next) {
    if (row >= 0)
      forEachColumn(p.destination, row, [&](int j, float &value) { value = sums[j]; });
    row = next;
    if (row >= 0)
      forEachColumn(p.destination, row, [&](int j, float &value) { sums[j] = value; });
  }

  DTC_DEVICE void drain() {
    float updates[kBatch][kColumns] = {};
    int64_t rows[kBatch] = {};
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (i >= waiting)
        break;
      const int64_t position = __shfl_sync(kAllLanes, queued, i);
      rows[i] = at<int64_t>(p.indices)[position];
      forEachColumn(p.updates, position, [&](int j, float &value) { updates[i][j] = value; });
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (i >= waiting)
        break;
      if (rows[i] != row)
        moveTo(rows[i]);
#pragma unroll
      for (int j = 0; j < kColumns; ++j)
        sums[j] += updates[i][j];
    }
    waiting = 0;
  }

  const ScatterParameter &p;
  int64_t column;
  /// Lane i holds the i-th of the positions that wait.
  int64_t queued = 0;
  int waiting = 0;
  int64_t row = -1;
  float sums[kColumns] = {};
};

/// Orders values by magnitude. All NaNs share one key, above that of infinity.
DTC_DEVICE uint32_t keyAt(const TopKParameter &p, int64_t index) {
  return min(at<uint32_t>(p.values)[index] & 0x7fffffff, 0x7f800001U);
}

DTC_DEVICE bool isFirstDigit(const TopKParameter &p) { return p.shift + kDigitBits == 32; }

struct Part {
  DTC_DEVICE explicit Part(const TopKParameter &p)
      : begin(blockIdx.x * p.partLength), end(min(begin + p.partLength, p.count)) {}

  int64_t begin;
  int64_t end;
};

} // namespace

/// A block is one warp. It looks through all the indices for the rows that it owns.
extern "C" __global__ void __launch_bounds__(kWarp) scatterAdd(const ScatterParameter p) {
  Digits block{blockIdx.x};
  const int owner = block.take(p.owners);
  RowAdder adder(p, int64_t{block.rest} * kScatterColumns);
  const auto indexAt = [&](int64_t position) {
    return position < p.count ? at<int64_t>(p.indices)[position] : -1;
  };
  int64_t next = indexAt(lane());
  for (int64_t first = 0; first < p.count; first += kWarp) {
    const int64_t index = next;
    next = indexAt(first + kWarp + lane());
    const bool isOwned = index >= 0 && index < p.rows && index != p.skippedIndex &&
                         (index & (p.owners - 1)) == owner;
    for (unsigned lanes = __ballot_sync(kAllLanes, isOwned); lanes != 0; lanes &= lanes - 1)
      adder.add(first + __ffs(static_cast<int>(lanes)) - 1);
  }
  adder.finish();
}

/// Counts, by their next digit, the values of each part that start with the prefix.
extern "C" __global__ void __launch_bounds__(kThreads) topKCount(const TopKParameter p) {
  __shared__ uint32_t counts[kThreads];
  TopKWorkspace &workspace = *at<TopKWorkspace>(p.workspace);
  const uint32_t lowest = isFirstDigit(p) ? 0 : workspace.prefix << kDigitBits;
  counts[thread()] = 0;
  __syncthreads();
  const Part part(p);
#pragma unroll 4
  for (int64_t i = part.begin + thread(); i < part.end; i += kThreads)
    if (const uint32_t digit = (keyAt(p, i) >> p.shift) - lowest; digit < kThreads)
      atomicAdd(&counts[digit], 1);
  __syncthreads();
  workspace.counts[blockIdx.x][thread()] = counts[thread()];
}

/// Adds to the prefix the digit of the k-th largest value. It runs as one block.
extern "C" __global__ void __launch_bounds__(kThreads) topKChoose(const TopKParameter p) {
  __shared__ int64_t totals[kThreads];
  TopKWorkspace &workspace = *at<TopKWorkspace>(p.workspace);
  int64_t total = 0;
  for (int part = 0; part < p.parts; ++part)
    total += workspace.counts[part][thread()];
  totals[thread()] = total;
  __syncthreads();
  if (thread() != 0)
    return;
  int64_t wanted = isFirstDigit(p) ? min(*at<int64_t>(p.k), p.count) : workspace.wanted;
  int digit = kThreads - 1;
  for (; totals[digit] < wanted; --digit)
    wanted -= totals[digit];
  workspace.prefix = (isFirstDigit(p) ? 0 : workspace.prefix << kDigitBits) | digit;
  workspace.wanted = wanted;
}

/// Marks the values above the threshold, and the first of those that equal it.
extern "C" __global__ void __launch_bounds__(kThreads) topKMark(const TopKParameter p) {
  __shared__ unsigned long long earlierTies;
  const TopKWorkspace &workspace = *at<TopKWorkspace>(p.workspace);
  const uint32_t threshold = workspace.prefix;
  const auto tiesIn = [&](unsigned part) { return workspace.counts[part][threshold % kThreads]; };
  if (thread() == 0)
    earlierTies = 0;
  __syncthreads();
  for (unsigned part = thread(); part < blockIdx.x; part += kThreads)
    if (tiesIn(part) > 0)
      atomicAdd(&earlierTies, tiesIn(part));
  __syncthreads();

  const Part part(p);
  auto *mask = at<std::uint8_t>(p.mask);
  int64_t wanted = workspace.wanted - static_cast<int64_t>(earlierTies);
  if (wanted <= 0 || wanted >= tiesIn(blockIdx.x)) {
#pragma unroll 4
    for (int64_t i = part.begin + thread(); i < part.end; i += kThreads)
      mask[i] = wanted > 0 ? keyAt(p, i) >= threshold : keyAt(p, i) > threshold;
    return;
  }
  // At most one part takes only some of its ties. One warp goes through that in order.
  if (warp() != 0)
    return;
  for (int64_t first = part.begin; first < part.end; first += kWarp) {
    const int64_t i = first + lane();
    const bool isTie = i < part.end && keyAt(p, i) == threshold;
    const unsigned ties = __ballot_sync(kAllLanes, isTie);
    if (i < part.end)
      mask[i] = isTie ? __popc(ties & ((1U << lane()) - 1)) < wanted : keyAt(p, i) > threshold;
    wanted -= __popc(ties);
  }
}

} // namespace dtc::runtime::gpu
