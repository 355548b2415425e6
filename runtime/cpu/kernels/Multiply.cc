// Matrix products after Goto and van de Geijn. A block of b is packed into panels that stay in the
// second-level cache while strips of a pass through the first.
#include "runtime/cpu/kernels/Blocks.h"
#include "runtime/cpu/kernels/Entries.h"

#include <algorithm>

namespace dtc::runtime::DTC_ISA {
namespace {

constexpr std::int64_t kDepth = 256;
constexpr std::int64_t kPackedFloats = 256 * 256;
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

} // namespace

std::size_t multiplyScratch(const Product &product) {
  return kPackedFloats + (needsPacking(product.a) ? kHeight * kDepth : 0);
}

void multiply(const Product &product, float *scratch) {
  if (product.k == 0)
    return multiplyBlock(product);
  const std::int64_t depth = evenPiece(product.k, kDepth, kCacheLineFloats);
  const std::int64_t height =
      needsPacking(product.a) ? evenPiece(product.m, kHeight, kStrip) : product.m;
  for (std::int64_t row = 0; row < product.m; row += height) {
    const Product band = product.part(row, 0, std::min(height, product.m - row), product.n);
    for (std::int64_t term = 0; term < product.k; term += depth)
      multiplySlab({band.m, band.n, std::min(depth, band.k - term), band.a.from(0, term),
                    band.b.from(term, 0), band.c, term == 0 ? band.addend : band.c.view()},
                   scratch);
  }
}

} // namespace dtc::runtime::DTC_ISA
