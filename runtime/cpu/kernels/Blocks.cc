#include "runtime/cpu/kernels/Blocks.h"

#include <algorithm>

namespace dtc::runtime::DTC_ISA {
namespace {

/// Hides where a value came from. Left to rewrite the addresses of the innermost loop, LLVM either
/// chains additions that outlast the multiplications, or runs out of registers.
template <typename T>
T opaque(T value) {
  asm("" : "+r"(value));
  return value;
}

/// The innermost kernel: Height rows by Width vectors of c.
template <typename Result, int Height, int Width>
[[gnu::always_inline]] inline void multiplyTile(const Product &tile) {
  std::array<const float *, Height> aRows;
#pragma unroll
  for (int i = 0; i < Height; ++i) {
    aRows[i] = opaque(tile.a.at<float>(i));
    __builtin_prefetch(tile.c.at<Result>(i) + (Width * kLanes) - 1);
  }
  std::array<std::array<Vector, Width>, Height> sums = {};
  const float *b = tile.b.at<float>(0);
  std::int64_t aColumn = 0;
#pragma unroll 4
  for (std::int64_t left = tile.k; left > 0; --left) {
#pragma unroll
    for (int i = 0; i < Height; ++i) {
      const Vector factor = splat(aRows[i][aColumn]);
#pragma unroll
      for (int j = 0; j < Width; ++j)
        sums[i][j] += factor * load(b + (j * kLanes));
    }
    aColumn = opaque(aColumn + tile.a.columnStride);
    b = opaque(b + tile.b.rowStride);
  }
  if (tile.addend.data != nullptr) {
    const auto addAll = [&]<typename T>() __attribute__((always_inline)) {
#pragma unroll
      for (int i = 0; i < Height * Width; ++i)
        sums[i / Width][i % Width] += load(tile.addend.at<T>(i / Width) + (i % Width * kLanes));
    };
    format::withType(tile.addend.precision, addAll);
  }
#pragma unroll
  for (int i = 0; i < Height * Width; ++i)
    store(tile.c.at<Result>(i / Width) + (i % Width * kLanes), sums[i / Width][i % Width]);
}

/// Computes the columns of a strip that fill whole vectors. `a` is the strip's own part, in fp32.
template <typename Result, int Height>
void multiplyStrip(const Product &product, std::int64_t row, const Strided &a,
                   std::int64_t panelStride) {
  Product rest = product.part(row, 0, Height, product.n);
  const Strided next = rest.a.from(Height, 0);
  const std::int64_t rowBytes = next.columnStride == 1 ? rest.k * widthOf(next.precision) : 0;
  rest.a = a;
  for (std::int64_t panel = 0; rest.n >= kPanel; rest.n -= kPanel, ++panel) {
    // Each of the first panels fetches a row for the next strip.
    if (panel < Height)
      for (std::int64_t byte = 0; byte < rowBytes; byte += kCacheLineBytes)
        __builtin_prefetch(static_cast<std::byte *>(next.from(panel, 0).data) + byte, 0, 2);
    multiplyTile<Result, Height, kPanelVectors>(rest);
    rest.b.data = rest.b.at<float>(0) + panelStride;
    rest.c.data = rest.c.at<Result>(0) + kPanel;
    rest.addend = rest.addend.shifted(kPanel);
  }
  if (rest.n >= kLanes)
    multiplyTile<Result, Height, 1>(rest);
}

template <typename Result, std::size_t... Index>
constexpr auto stripKernels(std::index_sequence<Index...> /*heights*/) {
  return std::array{&multiplyStrip<Result, Index + 1>...};
}

/// By height, less one.
template <typename Result>
constexpr auto kStripKernels = stripKernels<Result>(std::make_index_sequence<kStrip>());

/// Computes the last columns of a strip, too few for a vector, by way of a buffer.
void multiplyFringe(const Product &product, std::int64_t row, std::int64_t height, const Strided &a,
                    std::int64_t panelStride) {
  const std::int64_t width = product.n % kLanes;
  const std::int64_t column = product.n - width;
  const Product fringe = product.part(row, column, height, width);

  std::array<float, kStrip * kLanes> storage = {};
  Product padded = fringe;
  padded.n = kLanes;
  padded.b = product.b.shifted((column / kPanel * panelStride) + (column % kPanel));
  padded.c = {storage.data(), kLanes};
  if (fringe.addend.data != nullptr) {
    copyBlock(fringe.addend, height, width, padded.c);
    padded.addend = padded.c;
  }
  kStripKernels<float>[height - 1](padded, 0, a, 0);
  copyBlock(padded.c, height, width, fringe.c);
}

} // namespace

void multiplyBlock(const Product &product, std::int64_t panelStride) {
  const auto *kernels = format::withType(
      product.c.precision, []<typename Result>() { return kStripKernels<Result>.data(); });
  alignas(kCacheLineBytes) std::array<float, kStrip * kNarrowDepth> widened;
  for (std::int64_t row = 0; row < product.m;) {
    // Two short strips at the end keep more sums in flight than a full one and a sliver.
    const std::int64_t left = product.m - row;
    const std::int64_t height =
        left >= 2 * kStrip ? kStrip : divideUp(left, divideUp(left, kStrip));
    Strided a = product.a.from(row, 0);
    if (a.isNarrow()) {
      a = {widened.data(), roundUp(product.k, kLanes)};
      copyBlock(product.a.from(row, 0), height, product.k, a);
    }
    kernels[height - 1](product, row, a, panelStride);
    if (product.n % kLanes != 0)
      multiplyFringe(product, row, height, a, panelStride);
    row += height;
  }
}

} // namespace dtc::runtime::DTC_ISA
