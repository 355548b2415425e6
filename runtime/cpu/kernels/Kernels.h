// The hand-written kernels. Each runs on one thread, and is built once per instruction set.
#pragma once

#include "runtime/format/Floats.h"

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace dtc::runtime {

using format::Precision;

/// A matrix of any precision. A stride of 0 repeats a row or column.
struct Strided {
  void *data = nullptr;
  std::int64_t rowStride = 0;
  std::int64_t columnStride = 1;
  Precision precision = Precision::F32;

  bool isNarrow() const { return precision != Precision::F32; }
  /// T must be the type of `precision`.
  template <typename T>
  T *at(std::int64_t row, std::int64_t column = 0) const {
    return static_cast<T *>(data) + (row * rowStride) + (column * columnStride);
  }
  /// The same shape, some elements further on. No matrix stays no matrix.
  Strided shifted(std::int64_t elements) const {
    if (data == nullptr)
      return {};
    return {static_cast<std::byte *>(data) + (elements * format::widthOf(precision)), rowStride,
            columnStride, precision};
  }
  /// The part from [row, column] on.
  Strided from(std::int64_t row, std::int64_t column) const {
    return shifted((row * rowStride) + (column * columnStride));
  }
  Strided transposed() const { return {data, columnStride, rowStride, precision}; }
};

/// An fp32 matrix with contiguous rows.
struct Rows {
  float *data = nullptr;
  std::int64_t stride = 0;

  float *operator[](std::int64_t row) const { return data + (row * stride); }
  Rows from(std::int64_t row, std::int64_t column) const { return {(*this)[row] + column, stride}; }
  Strided transposed() const { return {data, 1, stride}; }
  operator Strided() const { return {data, stride, 1}; }
};

/// c[m, n] = a[m, k] b[k, n] + addend[m, n], summed in fp32. c and the addend have contiguous rows,
/// and the addend may be absent or be c itself. `a` and `b` have a stride of 1 along one axis.
struct Product {
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  Strided a;
  Strided b;
  Strided c;
  Strided addend;

  /// The product that yields `rows` by `columns` of c, from [row, column] on.
  Product part(std::int64_t row, std::int64_t column, std::int64_t rows,
               std::int64_t columns) const {
    return {rows,
            columns,
            k,
            a.from(row, 0),
            b.from(0, column),
            c.from(row, column),
            addend.from(row, column)};
  }
};

/// The packed block that one thread is multiplying. Threads that have run out of work take some of
/// its rows, so a slow core holds nobody up, and nothing is packed twice.
struct alignas(64) Offer {
  /// Others may read these two only between taking a run of rows and counting it as done.
  Product block;
  bool isAPacked = false;
  std::atomic<std::int64_t> runsLeft = 0;
  std::atomic<std::int64_t> runsDone = 0;
};

/// A product with at most this many rows is bound by reading b, not by arithmetic.
inline constexpr std::int64_t kThinRows = 16;

/// Attention works on tiles of this many queries by this many keys.
inline constexpr std::int64_t kAttentionTile = 64;

/// One query head of one sequence. The matrices are [positions, headSize], with contiguous rows.
struct AttentionHead {
  std::int64_t queries = 0;
  std::int64_t keys = 0;
  std::int64_t headSize = 0;
  float scale = 1;
  bool causal = false;
  float dropout = 0;
  std::uint64_t randomKey = 0;
  /// The line of its first query, as Random.h counts them.
  std::uint64_t firstLine = 0;
  Strided query;
  Strided key;
  Strided value;
  /// If present, [queries, keys] in fp32.
  Strided mask;
  Strided output;
  float *logSumExp = nullptr;
};

/// The query heads that share a key/value head go through one scratch buffer, one after another,
/// which sums their key and value gradients.
struct AttentionHeadGradient {
  AttentionHead forward;
  bool opensGroup = true;
  bool closesGroup = true;
  Strided output;
  Strided query;
  Strided key;
  Strided value;
};

/// Windows.h has these.
struct Correlation;
struct Pooling;

struct Span {
  std::int64_t first = 0;
  std::int64_t count = 0;

  std::int64_t end() const { return first + count; }
};

/// Scratch buffers are aligned to 64 bytes, and their sizes count floats.
struct Kernels {
  /// `offer` is the calling thread's own.
  void (*multiply)(const Product &product, float *scratch, Offer &offer);
  /// Computes one run of rows, if any is left.
  bool (*helpMultiply)(Offer &offer);
  std::size_t (*multiplyScratch)(const Product &product);
  /// Computes the output of one tile of queries.
  void (*attend)(const AttentionHead &head, std::int64_t firstQuery, float *scratch);
  std::size_t (*attendScratch)(const AttentionHead &head);
  void (*attendBackward)(const AttentionHeadGradient &gradient, float *scratch);
  std::size_t (*attendBackwardScratch)(const AttentionHead &head);

  using Correlate = void (*)(const Correlation &job, Span part, float *scratch);
  /// Computes some places of the target.
  Correlate correlate;
  /// Computes some terms of the weight's gradient, where the target holds its own.
  Correlate correlateBackward;
  std::size_t (*correlateScratch)(const Correlation &job);
  /// The same for a depthwise one. Its gradient always takes all the terms.
  Correlate correlateChannels;
  Correlate correlateChannelsBackward;
  std::size_t (*correlateChannelsScratch)(const Correlation &job);
  void (*pool)(const Pooling &job, Span places, float *scratch);
  /// The places are those of one row.
  void (*poolBackward)(const Pooling &job, Span places, float *scratch);
  std::size_t (*poolScratch)(const Pooling &job);
};

namespace baseline {
extern const Kernels kKernels;
} // namespace baseline
namespace avx2 {
extern const Kernels kKernels;
} // namespace avx2
namespace avx512 {
extern const Kernels kKernels;
} // namespace avx512

constexpr std::int64_t divideUp(std::int64_t count, std::int64_t size) {
  return (count + size - 1) / size;
}

constexpr std::int64_t roundUp(std::int64_t count, std::int64_t size) {
  return divideUp(count, size) * size;
}

/// The size of the pieces that cut `count` evenly, none above `limit`.
constexpr std::int64_t evenPiece(std::int64_t count, std::int64_t limit, std::int64_t multiple) {
  return roundUp(divideUp(count, divideUp(count, limit)), multiple);
}

} // namespace dtc::runtime
