#include "runtime/cpu/kernels/Thin.h"

#include "runtime/cpu/kernels/Blocks.h"

#include <algorithm>

namespace dtc::runtime::DTC_ISA {
namespace {

/// Tiles have this many rows of `a`, which is padded to whole tiles.
constexpr std::int64_t kHeight = 4;
/// So many terms of `a`, and columns of sums, wait in scratch at once.
constexpr std::int64_t kPiece = 2048;
/// The slack takes what tiles write past the end, and spreads the rows over the cache's sets.
constexpr std::int64_t kStride = kPiece + (3 * kCacheLineFloats);
/// A tile of dot products has this many columns.
constexpr std::int64_t kDots = 3;

/// sums[m, n] += a[m, k] b[k, n]. `a` is zero past its rows and terms, up to whole tiles.
template <typename T>
struct Piece {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  Rows a;
  Strided b;
  Rows sums;

  /// Where b's rows are contiguous, adds multiples of a band of them to the sums.
  void addRows() const {
    constexpr std::int64_t kBand = 8;
    const std::int64_t whole = n / kPanel * kPanel;
    for (std::int64_t term = 0; term < k; term += kBand) {
      const std::int64_t depth = std::min(kBand, k - term);
      const auto addAll = [&](std::int64_t column, std::int64_t terms, auto loadB) {
        for (std::int64_t row = 0; row < m; row += kHeight)
          addTile(a.from(row, term), b.at<T>(term) + column, terms, sums.from(row, column), loadB);
      };
      const auto loadWhole = [](const T *panel, std::int64_t lane) { return load(panel + lane); };
      for (std::int64_t column = 0; column < whole; column += kPanel)
        depth == kBand ? addAll(column, kBand, loadWhole) : addAll(column, depth, loadWhole);
      if (whole < n)
        addAll(whole, depth, [&](const T *panel, std::int64_t lane) {
          return loadFew(panel + lane, n - whole - lane);
        });
    }
  }

  template <typename Load>
  [[gnu::always_inline]] void addTile(Rows factors, const T *panel, std::int64_t terms, Rows tile,
                                      Load loadB) const {
    std::array<Vector, kHeight * kPanelVectors> held;
#pragma unroll
    for (int i = 0; i < std::ssize(held); ++i)
      held[i] = load(tile[i / kPanelVectors] + (i % kPanelVectors * kLanes));
    for (std::int64_t term = 0; term < terms; ++term, panel += b.rowStride) {
#pragma unroll
      for (int j = 0; j < kPanelVectors; ++j) {
        const Vector values = loadB(panel, j * kLanes);
#pragma unroll
        for (int i = 0; i < kHeight; ++i)
          held[(i * kPanelVectors) + j] += splat(factors[i][term]) * values;
      }
    }
#pragma unroll
    for (int i = 0; i < std::ssize(held); ++i)
      store(tile[i / kPanelVectors] + (i % kPanelVectors * kLanes), held[i]);
  }

  /// Where b's columns are contiguous, takes their dot products with a's rows.
  void addDots() const {
    // Each tile fetches its share of the next columns, so that memory is never idle.
    const std::int64_t step = divideUp(kLanes, divideUp(m, kHeight));
    for (std::int64_t column = 0; column < n; column += kDots) {
      std::array<const T *, kDots> columns;
      for (std::int64_t j = 0; j < kDots; ++j)
        columns[j] = b.at<T>(0, std::min(column + j, n - 1));
      for (std::int64_t row = 0; row < m; row += kHeight)
        addDotTile(a.from(row, 0), columns, sums.from(row, column),
                   (kDots * b.columnStride) + (row / kHeight * step * (k / kLanes)), step);
    }
  }

  void addDotTile(Rows rows, std::array<const T *, kDots> columns, Rows tile, std::int64_t ahead,
                  std::int64_t step) const {
    std::array<std::array<Vector, kDots>, kHeight> held = {};
    const auto addTerms = [&](std::int64_t term, auto loadB) __attribute__((always_inline)) {
      std::array<Vector, kDots> values;
#pragma unroll
      for (int j = 0; j < kDots; ++j)
        values[j] = loadB(columns[j] + term);
#pragma unroll
      for (int i = 0; i < kHeight; ++i)
#pragma unroll
        for (int j = 0; j < kDots; ++j)
          held[i][j] += load(rows[i] + term) * values[j];
    };
    const std::int64_t whole = k / kLanes * kLanes;
    for (std::int64_t term = 0; term < whole; term += kLanes, ahead += step) {
#pragma unroll
      for (int j = 0; j < kDots; ++j)
        __builtin_prefetch(columns[j] + ahead, 0, 2);
      addTerms(term, [](const T *source) { return load(source); });
    }
    if (whole < k)
      addTerms(whole, [&](const T *source) { return loadFew(source, k - whole); });
#pragma unroll
    for (int i = 0; i < kHeight * kDots; ++i)
      tile[i / kDots][i % kDots] += sumOfLanes(held[i / kDots][i % kDots]);
  }
};

/// Copies [rows, columns] of a matrix, if there is one, and zeroes the rest of its tiles.
void fill(const Strided &source, std::int64_t rows, std::int64_t columns, Rows destination) {
  for (std::int64_t row = 0; row < roundUp(rows, kHeight); ++row) {
    const std::int64_t copied = row < rows && source.data != nullptr ? columns : 0;
    std::fill(destination[row] + copied, destination[row] + roundUp(columns + kDots, kPanel), 0.0F);
  }
  if (source.data != nullptr)
    copyBlock(source, rows, columns, destination);
}

/// A few columns, as of a classifier's head, are a few rows of the transposed product.
Product withFewRows(const Product &product) {
  if (product.n >= std::min(product.m, kLanes))
    return product;
  return {product.n,
          product.m,
          product.k,
          product.b.transposed(),
          product.a.transposed(),
          product.c.transposed(),
          product.addend.transposed()};
}

} // namespace

bool isThin(const Product &product) {
  return (product.m <= kThinRows || product.n < kLanes) && product.k >= 4 * kLanes;
}

const std::size_t kThinScratch = 2 * kThinRows * kStride;

void multiplyThin(const Product &original, float *scratch) {
  const Product product = withFewRows(original);
  const Rows a = {scratch, kStride};
  const Rows sums = {a[roundUp(product.m, kHeight)], kStride};
  for (std::int64_t column = 0; column < product.n; column += kPiece) {
    const Product part = product.part(0, column, product.m, std::min(kPiece, product.n - column));
    fill(part.addend, part.m, part.n, sums);
    for (std::int64_t term = 0; term < part.k; term += kPiece) {
      const std::int64_t depth = std::min(kPiece, part.k - term);
      fill(part.a.from(0, term), part.m, depth, a);
      format::withType(part.b.precision, [&]<typename T>() {
        const Piece<T> piece{part.m, part.n, depth, a, part.b.from(term, 0), sums};
        part.b.columnStride == 1 ? piece.addRows() : piece.addDots();
      });
    }
    if (part.c.columnStride == 1)
      copyBlock(sums, part.m, part.n, part.c);
    else
      copyBlock(sums.transposed(), part.n, part.m, part.c.transposed());
  }
}

} // namespace dtc::runtime::DTC_ISA
