// Matrix products after Goto and van de Geijn. A block of b is packed into panels that stay in the
// second-level cache while strips of a pass through the first.
//
// 16-bit operands are widened as they are packed. Their sums stay in fp32 until the last term.
#include "runtime/cpu/kernels/Blocks.h"
#include "runtime/cpu/kernels/Entries.h"

#include <algorithm>

namespace dtc::runtime::DTC_ISA {
namespace {

/// The packed block of b: at most this deep, and 192 KiB in all.
constexpr std::int64_t kDepth = 256;
constexpr std::int64_t kPackedFloats = kDepth * 192;
/// How many rows of a transposed `a` are packed at once.
constexpr std::int64_t kHeight = 192 * kStrip;
/// A 16-bit c is computed in squares of at most this side, whose partial sums wait in scratch.
constexpr std::int64_t kSumSide = 768;
static_assert(kDepth <= kNarrowDepth && kSumSide <= kHeight);

/// The size of the pieces that cut `count` evenly, none above `limit`.
std::int64_t evenPiece(std::int64_t count, std::int64_t limit, std::int64_t multiple) {
  return roundUp(divideUp(count, divideUp(count, limit)), multiple);
}

bool needsPacking(const Strided &a) { return a.columnStride != 1; }

bool needsPartialSums(const Product &product) { return product.c.isNarrow() && product.k > kDepth; }

std::size_t packingScratch(const Product &product) {
  return kPackedFloats + (needsPacking(product.a) ? kHeight * kDepth : 0);
}

template <std::int64_t Count, typename T>
[[gnu::always_inline]] inline void copyWidening(const T *source, float *destination) {
  if constexpr (std::is_same_v<T, float>) {
    std::memcpy(destination, source, Count * sizeof(float));
  } else {
    constexpr std::int64_t kFirst = std::min(Count, kLanes);
    const Vector values = load<kFirst>(source);
    std::memcpy(destination, &values, kFirst * sizeof(float));
    if constexpr (Count > kFirst)
      copyWidening<Count - kFirst>(source + kFirst, destination + kFirst);
  }
}

template <std::int64_t Width, typename T>
void packWholeGroups(Strided source, std::int64_t depth, std::int64_t columns, float *packed) {
  // A few source rows at a time: reads run along them, and writes fill whole cache lines.
  constexpr std::int64_t kBand = 8;
  for (std::int64_t band = 0; band < depth; band += kBand) {
    const std::int64_t end = std::min(band + kBand, depth);
    for (std::int64_t column = 0; column < columns; column += Width) {
      for (std::int64_t row = band; row < end; ++row) {
        const T *group = source.at<T>(row) + column;
        __builtin_prefetch(group + (kBand * source.rowStride));
        copyWidening<Width>(group, packed + (column * depth) + (row * Width));
      }
    }
  }
}

/// Lays out [depth, columns] as contiguous groups of Width columns, the last one padded.
template <std::int64_t Width>
void packGroups(Strided source, std::int64_t depth, std::int64_t columns, float *packed) {
  const std::int64_t whole = columns / Width * Width;
  format::withType(source.precision,
                   [&]<typename T>() { packWholeGroups<Width, T>(source, depth, whole, packed); });
  if (whole < columns) {
    const Rows last = {packed + (whole * depth), Width};
    std::memset(last.data, 0, depth * Width * sizeof(float));
    copyBlock(source.from(0, whole), depth, columns - whole, last);
  }
}

void packPanels(Strided b, std::int64_t depth, std::int64_t columns, float *packed) {
  if (b.columnStride == 1)
    return packGroups<kPanel>(b, depth, columns, packed);
  for (std::int64_t column = 0; column < columns; column += kPanel)
    copyPadded(b.from(0, column), depth, std::min(kPanel, columns - column),
               {packed + (column * depth), kPanel});
}

/// A product of at most kDepth terms and, if `a` needs packing, kHeight rows.
void multiplySlab(const Product &slab, float *scratch) {
  float *packedA = scratch + kPackedFloats;
  if (needsPacking(slab.a))
    packGroups<kStrip>(slab.a.transposed(), slab.k, slab.m, packedA);

  const std::int64_t widest = kPackedFloats / std::max(slab.k, kDepth / 4) / kPanel * kPanel;
  const std::int64_t width = evenPiece(slab.n, widest, kPanel);
  for (std::int64_t column = 0; column < slab.n; column += width) {
    Product block = slab.part(0, column, slab.m, std::min(width, slab.n - column));
    packPanels(block.b, block.k, block.n, scratch);
    block.b = {scratch, kPanel};
    if (!needsPacking(slab.a)) {
      multiplyBlock(block, block.k * kPanel);
      continue;
    }
    for (std::int64_t row = 0; row < block.m; row += kStrip) {
      Product strip = block.part(row, 0, std::min(kStrip, block.m - row), block.n);
      strip.a = {packedA + (row * block.k), 1, kStrip};
      multiplyBlock(strip, block.k * kPanel);
    }
  }
}

/// Terms [first, first + depth) of a product, to be added to the earlier ones. Until the last,
/// their sums are kept in `partial`, which is fp32.
Product termsOf(const Product &product, std::int64_t first, std::int64_t depth,
                const Strided &partial) {
  return {product.m,
          product.n,
          std::min(depth, product.k - first),
          product.a.from(0, first),
          product.b.from(first, 0),
          first + depth >= product.k ? product.c : partial,
          first == 0 ? product.addend : partial};
}

void multiplyPacked(const Product &product, float *scratch) {
  const std::int64_t depth = evenPiece(product.k, kDepth, kCacheLineFloats);
  std::int64_t height = needsPacking(product.a) ? evenPiece(product.m, kHeight, kStrip) : product.m;
  std::int64_t width = product.n;
  if (needsPartialSums(product)) {
    height = evenPiece(product.m, kSumSide, kStrip);
    width = evenPiece(product.n, kSumSide, kPanel);
  }
  const Strided sums = {scratch + packingScratch(product), width + kCacheLineFloats};
  for (std::int64_t row = 0; row < product.m; row += height) {
    for (std::int64_t column = 0; column < product.n; column += width) {
      const Product part = product.part(row, column, std::min(height, product.m - row),
                                        std::min(width, product.n - column));
      for (std::int64_t term = 0; term < product.k; term += depth)
        multiplySlab(termsOf(part, term, depth, part.c.isNarrow() ? sums : part.c), scratch);
    }
  }
}

/// A thin product uses each element of b too few times to repay packing it. This reads b's rows
/// where they lie, a few at once. In 16 bits they pass through the first-level cache.
void multiplyThinByRows(const Product &product, float *scratch) {
  constexpr std::int64_t kStreams = 8;
  constexpr std::int64_t kChunk = 4096;
  constexpr std::int64_t kPiece = 256;
  const Rows widened = {scratch, kPiece + kCacheLineFloats};
  const Strided sums = {widened[kStreams], kChunk + kCacheLineFloats};
  static_assert((kStreams * kPiece) + (kThinRows / 2 * kChunk) < kPackedFloats * 3 / 4);
  const auto multiplyWidening = [&](const Product &slab) {
    for (std::int64_t column = 0; column < slab.n; column += kPiece) {
      Product piece = slab.part(0, column, slab.m, std::min(kPiece, slab.n - column));
      copyBlock(piece.b, piece.k, piece.n, widened);
      piece.b = widened;
      multiplyBlock(piece);
    }
  };

  const std::int64_t whole = product.n / kLanes * kLanes;
  for (std::int64_t column = 0; column < whole; column += kChunk) {
    const Product part = product.part(0, column, product.m, std::min(kChunk, whole - column));
    for (std::int64_t term = 0; term < part.k; term += kStreams) {
      if (part.b.isNarrow())
        multiplyWidening(termsOf(part, term, kStreams, sums));
      else
        multiplyBlock(termsOf(part, term, kStreams, part.c));
    }
  }
  if (whole < product.n)
    multiplyPacked(product.part(0, whole, product.m, product.n - whole), scratch);
}

/// Where b's columns are contiguous, computes the transposed product, whose strips they are.
void multiplyThinByColumns(const Product &product, float *scratch) {
  constexpr std::int64_t kPiece = kPackedFloats / 2 / roundUp(kThinRows, kPanel);
  const std::int64_t depth = product.b.isNarrow() ? std::min(kPiece, kNarrowDepth) : kPiece;
  const std::int64_t width = roundUp(product.m, kLanes);
  const Rows aT = {scratch, width};
  const Rows cT = {scratch + (kPackedFloats / 2), width};
  for (std::int64_t column = 0; column < product.n; column += kPiece) {
    const Product part = product.part(0, column, product.m, std::min(kPiece, product.n - column));
    std::fill_n(aT.data, std::min(depth, part.k) * width, 0.0F);
    std::fill_n(cT.data, part.n * width, 0.0F);
    if (part.addend.data != nullptr)
      copyBlock(part.addend.transposed(), part.n, part.m, cT);
    for (std::int64_t term = 0; term < part.k; term += depth) {
      const Product slab = termsOf(part, term, depth, part.c);
      copyBlock(slab.a.transposed(), slab.k, slab.m, aT);
      multiplyBlock({slab.n, width, slab.k, slab.b.transposed(), aT, cT, cT});
    }
    copyBlock(cT.transposed(), part.m, part.n, part.c);
  }
}

} // namespace

std::size_t multiplyScratch(const Product &product) {
  const std::int64_t rows = std::min(roundUp(product.m, kStrip), kSumSide);
  const std::int64_t stride = std::min(roundUp(product.n, kPanel), kSumSide) + kCacheLineFloats;
  return packingScratch(product) + (needsPartialSums(product) ? rows * stride : 0);
}

void multiply(const Product &product, float *scratch) {
  const bool byRows = product.b.columnStride == 1;
  const bool isThin = product.m <= (byRows ? kThinRows / 2 : kThinRows) && product.k > kThinRows;
  if (product.k == 0)
    multiplyBlock(product);
  else if (!isThin)
    multiplyPacked(product, scratch);
  else if (byRows)
    multiplyThinByRows(product, scratch);
  else
    multiplyThinByColumns(product, scratch);
}

} // namespace dtc::runtime::DTC_ISA
