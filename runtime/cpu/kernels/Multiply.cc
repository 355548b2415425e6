// Matrix products after Goto and van de Geijn. A block of b is packed into panels that stay in the
// second-level cache while strips of a pass through the first.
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

/// The size of the pieces that cut `count` evenly, none above `limit`.
std::int64_t evenPiece(std::int64_t count, std::int64_t limit, std::int64_t multiple) {
  return roundUp(divideUp(count, divideUp(count, limit)), multiple);
}

bool needsPacking(const Strided &a) { return a.columnStride != 1; }

/// Lays out [depth, columns] as contiguous groups of Width columns, the last one padded.
template <std::int64_t Width>
void packGroups(Strided source, std::int64_t depth, std::int64_t columns, float *packed) {
  const std::int64_t whole = columns / Width * Width;
  // A few source rows at a time: reads run along them, and writes fill whole cache lines.
  constexpr std::int64_t kBand = 8;
  for (std::int64_t band = 0; band < depth; band += kBand) {
    const std::int64_t end = std::min(band + kBand, depth);
    for (std::int64_t column = 0; column < whole; column += Width) {
      for (std::int64_t row = band; row < end; ++row) {
        const float *group = source.data + (row * source.rowStride) + column;
        __builtin_prefetch(group + (kBand * source.rowStride));
        std::memcpy(packed + (column * depth) + (row * Width), group, Width * sizeof(float));
      }
    }
  }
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

/// Terms [first, first + depth) of a product, to be added to the earlier ones.
Product termsOf(const Product &product, std::int64_t first, std::int64_t depth) {
  return {product.m,
          product.n,
          std::min(depth, product.k - first),
          product.a.from(0, first),
          product.b.from(first, 0),
          product.c,
          first == 0 ? product.addend : product.c.view()};
}

void multiplyPacked(const Product &product, float *scratch) {
  const std::int64_t depth = evenPiece(product.k, kDepth, kCacheLineFloats);
  const std::int64_t height =
      needsPacking(product.a) ? evenPiece(product.m, kHeight, kStrip) : product.m;
  for (std::int64_t row = 0; row < product.m; row += height) {
    const Product band = product.part(row, 0, std::min(height, product.m - row), product.n);
    for (std::int64_t term = 0; term < product.k; term += depth)
      multiplySlab(termsOf(band, term, depth), scratch);
  }
}

/// A thin product uses each element of b too few times to repay packing it. This reads b's rows
/// where they lie, a few at once.
void multiplyThinByRows(const Product &product, float *scratch) {
  constexpr std::int64_t kStreams = 8;
  constexpr std::int64_t kChunk = 4096;
  const std::int64_t whole = product.n / kLanes * kLanes;
  for (std::int64_t column = 0; column < whole; column += kChunk) {
    const Product part = product.part(0, column, product.m, std::min(kChunk, whole - column));
    for (std::int64_t term = 0; term < part.k; term += kStreams)
      multiplyBlock(termsOf(part, term, kStreams));
  }
  if (whole < product.n)
    multiplyPacked(product.part(0, whole, product.m, product.n - whole), scratch);
}

/// Where b's columns are contiguous, computes the transposed product, whose strips they are.
void multiplyThinByColumns(const Product &product, float *scratch) {
  constexpr std::int64_t kPiece = kPackedFloats / 2 / roundUp(kThinRows, kPanel);
  const std::int64_t width = roundUp(product.m, kLanes);
  const Rows aT = {scratch, width};
  const Rows cT = {scratch + (kPackedFloats / 2), width};
  for (std::int64_t column = 0; column < product.n; column += kPiece) {
    const Product part = product.part(0, column, product.m, std::min(kPiece, product.n - column));
    std::fill_n(aT.data, std::min(kPiece, part.k) * width, 0.0F);
    std::fill_n(cT.data, part.n * width, 0.0F);
    if (part.addend.data != nullptr)
      copyBlock(part.addend.transposed(), part.n, part.m, cT);
    for (std::int64_t term = 0; term < part.k; term += kPiece) {
      const Product slab = termsOf(part, term, kPiece);
      copyBlock(slab.a.transposed(), slab.k, slab.m, aT);
      multiplyBlock({slab.n, width, slab.k, slab.b.transposed(), aT.view(), cT, cT.view()});
    }
    copyBlock(cT.view().transposed(), part.m, part.n, part.c);
  }
}

} // namespace

std::size_t multiplyScratch(const Product &product) {
  return kPackedFloats + (needsPacking(product.a) ? kHeight * kDepth : 0);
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
