// Strided copies, conversions and sums in rank order.
#include "runtime/cuda/kernels/Basics.cuh"

namespace dtc::runtime::gpu {
namespace {

using Entry = MoveParameter::Entry;

/// Calls `move(to, from)` with the indices of this thread's items.
template <typename Move>
DTC_DEVICE void forEachItem(const Entry &entry, Move move) {
  const int64_t begin = int64_t{blockIdx.x - entry.firstBlock} * kMoveItems;
  const int64_t end = min(begin + kMoveItems, entry.items);
#pragma unroll 1
  for (int64_t item = begin + thread(); item < end; item += kThreads) {
    int64_t to = item;
    int64_t from = item;
    if (item >= entry.length) {
      const uint64_t run = static_cast<uint64_t>(item) / entry.length;
      const uint64_t outer = run / entry.innerCount;
      const uint64_t inner = run - outer * entry.innerCount;
      const uint64_t offset = item - run * entry.length;
      to = outer * entry.toStrides[0] + inner * entry.toStrides[1] + offset;
      from = outer * entry.fromStrides[0] + inner * entry.fromStrides[1] + offset;
    }
    move(to, from);
  }
}

DTC_DEVICE void copy(const Entry &entry) {
  forEachItem(entry, [&](int64_t to, int64_t from) {
    const auto copyAs = [&]<typename T>(T) {
      if (entry.itemBytes == sizeof(T))
        at<T>(entry.to)[to] = at<T>(entry.from)[from];
    };
    copyAs(uint4());
    copyAs(uint2());
    copyAs(uint32_t());
    copyAs(uint16_t());
    copyAs(std::uint8_t());
  });
}

template <typename Number, typename Term>
DTC_DEVICE Number combineTerms(const CombineParameter &p, Term termOf) {
  Number result = termOf(0);
  for (int64_t rank = 1; rank < p.ranks; ++rank) {
    const Number term = termOf(rank);
    if (!p.max)
      result += term;
    else if (term > result || isnan(term))
      result = term;
  }
  return result;
}

} // namespace

extern "C" __global__ void __launch_bounds__(kThreads) move(const MoveParameter p) {
  int index = 0;
  while (index + 1 < p.count && p.entries[index + 1].firstBlock <= blockIdx.x)
    ++index;
  const Entry entry = p.entries[index];
  if (p.to == p.from)
    return copy(entry);
  forEachItem(entry, [&](int64_t to, int64_t from) {
    store(p.to, entry.to, to, load(p.from, entry.from, from));
  });
}

extern "C" __global__ void __launch_bounds__(kThreads) copyTape(const TapeParameter p) {
  const int64_t index = *at<int64_t>(p.index);
  if (index < 0 || index >= p.entries) {
    if (blockIdx.x == 0 && thread() == 0)
      *at<Fault>(p.fault) = {p.entries, index};
    return;
  }
  Entry entry = p.move;
  const int64_t bytes = index * entry.length * entry.itemBytes;
  entry.to += p.toTape ? bytes : 0;
  entry.from += p.toTape ? 0 : bytes;
  copy(entry);
}

extern "C" __global__ void __launch_bounds__(kThreads) combine(const CombineParameter p) {
  const int64_t i = int64_t{blockIdx.x} * kThreads + thread();
  if (i >= p.count)
    return;
  if (p.isDouble)
    at<double>(p.to)[i] = combineTerms<double>(
        p, [&](int64_t rank) { return at<double>(p.terms)[rank * p.count + i]; });
  else
    store(p.precision, p.to, i, combineTerms<float>(p, [&](int64_t rank) {
            return load(p.precision, p.terms, rank * p.count + i);
          }));
}

} // namespace dtc::runtime::gpu
