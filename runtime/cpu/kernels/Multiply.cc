// Matrix products after Goto and van de Geijn. A block of b is packed into panels that stay in the
// second-level cache while strips of a pass through the first.
//
// 16-bit operands are widened as they are packed. Their sums stay in fp32 until the last term.
#include "runtime/cpu/kernels/Blocks.h"
#include "runtime/cpu/kernels/Entries.h"
#include "runtime/cpu/kernels/Thin.h"

#include <algorithm>
#include <thread>

namespace dtc::runtime::DTC_ISA {
namespace {

/// The packed block of b: at most this deep, and 192 KiB in all.
constexpr std::int64_t kDepth = 256;
constexpr std::int64_t kPackedFloats = kDepth * 192;
/// How many rows of a transposed `a` are packed at once.
constexpr std::int64_t kHeight = 192 * kStrip;
/// A 16-bit c is computed in squares of at most this side, whose partial sums wait in scratch.
constexpr std::int64_t kSumSide = 768;
/// Threads share a block in runs of this many rows.
constexpr std::int64_t kRunRows = 4 * kStrip;
static_assert(kDepth <= kNarrowDepth && kSumSide <= kHeight);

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

/// The last run takes the rows that are left over, too.
std::int64_t countRuns(const Product &block) {
  return std::max<std::int64_t>(block.m / kRunRows, 1);
}

/// Computes one run of rows, if any is left.
bool takeRun(Offer &offer, Lookahead *nextB) {
  if (offer.runsLeft.load(std::memory_order_relaxed) <= 0)
    return false;
  const std::int64_t left = offer.runsLeft.fetch_sub(1, std::memory_order_acquire);
  if (left <= 0)
    return false;
  const Product &block = offer.block;
  const std::int64_t first = (countRuns(block) - left) * kRunRows;
  const std::int64_t end = left == 1 ? block.m : first + kRunRows;
  if (offer.isAPacked) {
    for (std::int64_t row = first; row < end; row += kStrip) {
      Product strip = block.part(row, 0, std::min(kStrip, end - row), block.n);
      strip.a = block.a.shifted(row * block.k);
      multiplyBlock(strip, block.k * kPanel, nextB);
    }
  } else {
    multiplyBlock(block.part(first, 0, end - first, block.n), block.k * kPanel, nextB);
  }
  offer.runsDone.fetch_add(1, std::memory_order_release);
  return true;
}

void multiplyWithHelp(const Product &block, bool isAPacked, Lookahead nextB, Offer &offer) {
  offer.block = block;
  offer.isAPacked = isAPacked;
  offer.runsDone.store(0, std::memory_order_relaxed);
  offer.runsLeft.store(countRuns(block), std::memory_order_release);
  while (takeRun(offer, &nextB))
    continue;
  while (offer.runsDone.load(std::memory_order_acquire) < countRuns(block))
    std::this_thread::yield();
}

/// A product of at most kDepth terms and, if `a` needs packing, kHeight rows. b has
/// `nextDepth` terms of another slab after those.
void multiplySlab(const Product &slab, std::int64_t nextDepth, float *scratch, Offer &offer) {
  float *packedA = scratch + kPackedFloats;
  if (needsPacking(slab.a))
    packGroups<kStrip>(slab.a.transposed(), slab.k, slab.m, packedA);

  const std::int64_t widest = kPackedFloats / std::max(slab.k, kDepth / 4) / kPanel * kPanel;
  const std::int64_t width = evenPiece(slab.n, widest, kPanel);
  for (std::int64_t column = 0; column < slab.n; column += width) {
    Product block = slab.part(0, column, slab.m, std::min(width, slab.n - column));
    packPanels(block.b, block.k, block.n, scratch);
    block.b = {scratch, kPanel};
    if (needsPacking(slab.a))
      block.a = {packedA, 1, kStrip};
    const std::int64_t end = column + block.n;
    const Lookahead nextB =
        end < slab.n ? Lookahead(slab.b.from(0, end), slab.k, std::min(width, slab.n - end))
                     : Lookahead(slab.b.from(slab.k, 0), nextDepth, std::min(width, slab.n));
    multiplyWithHelp(block, needsPacking(slab.a), nextB, offer);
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

void multiplyPacked(const Product &product, float *scratch, Offer &offer) {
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
        multiplySlab(termsOf(part, term, depth, part.c.isNarrow() ? sums : part.c),
                     std::clamp<std::int64_t>(product.k - term - depth, 0, depth), scratch, offer);
    }
  }
}

} // namespace

std::size_t multiplyScratch(const Product &product) {
  const std::int64_t rows = std::min(roundUp(product.m, kStrip), kSumSide);
  const std::int64_t stride = std::min(roundUp(product.n, kPanel), kSumSide) + kCacheLineFloats;
  // A part of a product may be thin where the whole is not.
  return std::max(kThinScratch,
                  packingScratch(product) + (needsPartialSums(product) ? rows * stride : 0));
}

bool helpMultiply(Offer &offer) { return takeRun(offer, nullptr); }

void multiply(const Product &product, float *scratch, Offer &offer) {
  if (product.k == 0)
    multiplyBlock(product);
  else if (isThin(product))
    multiplyThin(product, scratch);
  else
    multiplyPacked(product, scratch, offer);
}

} // namespace dtc::runtime::DTC_ISA
