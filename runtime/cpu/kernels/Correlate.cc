// A convolution is a product with the matrix of its windows, [places, taps * depth]. That matrix is
// never stored: a few of its rows at a time are gathered into the cache, and multiplied there.
#include "runtime/cpu/kernels/Blocks.h"
#include "runtime/cpu/kernels/Cursor.h"
#include "runtime/cpu/kernels/Entries.h"

namespace dtc::runtime::DTC_ISA {
namespace {

/// A block of the product is at most this deep.
constexpr std::int64_t kDepth = 256;
constexpr std::int64_t kGatheredPlaces = 4 * kStrip;

/// The slack spreads the rows over the cache's sets.
constexpr std::int64_t strideFor(std::int64_t columns) {
  return roundUp(columns, 2 * kCacheLineFloats) + kCacheLineFloats;
}

constexpr std::int64_t kPackedFloats = kDepth * kCorrelationColumns;
constexpr std::int64_t kGatheredFloats = kDepth * strideFor(kCorrelationTerms);
constexpr std::int64_t kSumsFloats = (kCorrelationPlaces + 1) * strideFor(kCorrelationColumns);
static_assert(kCorrelationColumns % kPanel == 0 && kCorrelationTerms <= kDepth);

template <typename T>
[[gnu::always_inline]] inline void copyRun(const T *source, std::int64_t count, float *to) {
  if (count < kLanes) {
#pragma clang loop vectorize(disable) unroll(disable)
    for (std::int64_t i = 0; i < count; ++i)
      to[i] = format::widen(source[i]);
    return;
  }
  // The last vector may overlap the one before it.
  for (std::int64_t i = 0; i + kLanes < count; i += kLanes)
    store(to + i, load(source + i));
  store(to + count - kLanes, load(source + count - kLanes));
}

/// At most kDepth neighbouring columns of the matrix of windows.
class Slab {
public:
  Slab(const Correlation &job, Span terms) : job(job) {
    for (std::int64_t term = terms.first; term < terms.end(); ++pieceCount) {
      const std::int64_t channel = term % job.depth;
      const Tap tap = taps[pieceCount] = tapAt(job.walk, term / job.depth);
      const Run piece = pieces[pieceCount] = {
          .column = term - terms.first,
          .length = std::min(job.depth - channel, terms.end() - term),
          .source = (tap.pixels * job.source.rowStride) + channel,
          .weight = (tap.weightTap * job.tapStride) + (channel * job.weight.rowStride)};
      term += piece.length;
      if (runCount > 0 && continues(runs[runCount - 1], piece))
        runs[runCount - 1].length += piece.length;
      else
        runs[runCount++] = piece;
    }
  }

  /// Copies the rows of so many places, and moves the cursor past them.
  void gather(Cursor &cursor, std::int64_t places, Rows to) const {
    format::withType(job.source.precision, [&]<typename T>() {
      for (std::int64_t place = 0; place < places; ++place, cursor.advance())
        gatherRow<T>(cursor, to[place]);
    });
  }

  /// Calls `visit(first column, count, the weight's rows for them)`.
  template <typename Visit>
  void forEachPartOfWeight(Visit visit) const {
    for (int i = 0; i < runCount; ++i)
      visit(runs[i].column, runs[i].length, job.weight.shifted(runs[i].weight));
  }

private:
  /// Columns that lie side by side, so many elements into the window and into the weight.
  struct Run {
    std::int64_t column;
    std::int64_t length;
    std::int64_t source;
    std::int64_t weight;
  };

  bool continues(const Run &run, const Run &next) const {
    return next.source == run.source + run.length &&
           next.weight == run.weight + (run.length * job.weight.rowStride);
  }

  template <typename T>
  [[gnu::always_inline]] void gatherRow(const Cursor &cursor, float *row) const {
    const T *source = job.source.at<T>(0);
    const std::int64_t window = cursor.source * job.source.rowStride;
    if (cursor.isInside()) {
      for (int i = 0; i < runCount; ++i)
        copyRun(source + (window + runs[i].source), runs[i].length, row + runs[i].column);
      return;
    }
    for (int i = 0; i < pieceCount; ++i) {
      if (cursor.reaches(taps[i]))
        copyRun(source + (window + pieces[i].source), pieces[i].length, row + pieces[i].column);
      else
        std::fill_n(row + pieces[i].column, pieces[i].length, 0.0F);
    }
  }

  const Correlation &job;
  /// A piece for each tap, and the fewer runs that they form in a window with no padding.
  std::array<Tap, kDepth> taps;
  std::array<Run, kDepth> pieces;
  std::array<Run, kDepth> runs;
  int pieceCount = 0;
  int runCount = 0;
};

/// Puts [rows, columns] into panels that are `depth` deep. `packed` points at the first row's
/// place.
void packRows(const Strided &block, std::int64_t rows, std::int64_t columns, std::int64_t depth,
              float *packed) {
  // Where rows are contiguous, a few at a time keep the reads within a few streams.
  const std::int64_t band = block.columnStride == 1 ? kStrip : rows;
  for (std::int64_t row = 0; row < rows; row += band)
    for (std::int64_t column = 0; column < columns; column += kPanel)
      copyPadded(block.from(row, column), std::min(band, rows - row),
                 std::min(kPanel, columns - column),
                 {packed + (column * depth) + (row * kPanel), kPanel});
}

} // namespace

std::size_t correlateScratch(const Correlation &) {
  return kPackedFloats + kGatheredFloats + kSumsFloats;
}

void correlate(const Correlation &job, Span places, float *scratch) {
  const Rows packed = {scratch, kPanel};
  const Rows windows = {scratch + kPackedFloats, strideFor(kDepth)};
  const Rows sums = {windows.data + kGatheredFloats, strideFor(job.columns)};
  const Rows bias = {sums[places.count], 0};
  const std::int64_t width = roundUp(job.columns, kLanes);
  std::fill_n(bias.data, width, 0.0F);
  if (job.bias.data != nullptr)
    copyBlock(job.bias, 1, job.columns, bias);

  // With no terms at all, one empty slab still sets the sums.
  const std::int64_t end = std::max<std::int64_t>(job.terms(), 1);
  const std::int64_t depth = evenPiece(end, kDepth, kCacheLineFloats);
  for (std::int64_t term = 0; term < end; term += depth) {
    const Span terms = {term, std::min(depth, job.terms() - term)};
    const Slab slab(job, terms);
    slab.forEachPartOfWeight([&](std::int64_t first, std::int64_t count, const Strided &weight) {
      packRows(weight, count, job.columns, terms.count, packed[first]);
    });
    Cursor cursor(job.walk, places.first);
    for (std::int64_t place = 0; place < places.count; place += kGatheredPlaces) {
      const std::int64_t count = std::min(kGatheredPlaces, places.count - place);
      const Rows part = sums.from(place, 0);
      slab.gather(cursor, count, windows);
      multiplyBlock({count, width, terms.count, windows, packed, part, term == 0 ? bias : part},
                    terms.count * kPanel);
    }
  }

  Cursor cursor(job.walk, places.first);
  for (std::int64_t place = 0; place < places.count; ++place, cursor.advance())
    copyBlock(sums.from(place, 0), 1, job.columns, job.target.from(cursor.target, 0));
}

void correlateBackward(const Correlation &job, Span terms, float *scratch) {
  const Rows packed = {scratch, kPanel};
  const Rows windows = {scratch + kPackedFloats, strideFor(terms.count)};
  const Rows sums = {windows.data + kGatheredFloats, strideFor(job.columns)};
  const Slab slab(job, terms);
  Cursor cursor(job.walk, 0);
  const std::int64_t places = job.walk.places();
  const std::int64_t depth = evenPiece(places, kDepth, 1);
  for (std::int64_t place = 0; place < places; place += depth) {
    const std::int64_t count = std::min(depth, places - place);
    packRows(job.target.from(place, 0), count, job.columns, count, packed.data);
    slab.gather(cursor, count, windows);
    multiplyBlock({terms.count, roundUp(job.columns, kLanes), count, windows.transposed(), packed,
                   sums, place == 0 ? Strided() : sums},
                  count * kPanel);
  }
  slab.forEachPartOfWeight([&](std::int64_t first, std::int64_t count, const Strided &weight) {
    copyBlock(sums.from(first, 0).transposed(), job.columns, count, weight.transposed());
  });
}

} // namespace dtc::runtime::DTC_ISA
