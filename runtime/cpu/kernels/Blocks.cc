#include "runtime/cpu/kernels/Blocks.h"

#include <algorithm>

namespace dtc::runtime::DTC_ISA {
namespace {

void copyElements(Strided source, std::int64_t rows, std::int64_t columns, Rows destination) {
  for (std::int64_t column = 0; column < columns; ++column)
    for (std::int64_t row = 0; row < rows; ++row)
      destination[row][column] =
          source.data[(row * source.rowStride) + (column * source.columnStride)];
}

void copyTransposing(Strided source, std::int64_t rows, std::int64_t columns, Rows destination) {
  for (std::int64_t column = 0; column < columns; column += kLanes) {
    for (std::int64_t row = 0; row < rows; row += kLanes) {
      const float *corner = source.data + row + (column * source.columnStride);
      Square square;
#pragma unroll
      for (std::int64_t lane = 0; lane < kLanes; ++lane)
        square[lane] = load(corner + (lane * source.columnStride));
      transpose(square, std::make_index_sequence<kLanes>());
#pragma unroll
      for (std::int64_t lane = 0; lane < kLanes; ++lane)
        store(destination[row + lane] + column, square[lane]);
    }
  }
}

/// Hides where a value came from. Left to rewrite the addresses of the innermost loop, LLVM either
/// chains additions that outlast the multiplications, or runs out of registers.
template <typename T>
T opaque(T value) {
  asm("" : "+r"(value));
  return value;
}

/// The innermost kernel: Height rows by Width vectors of c.
template <int Height, int Width>
[[gnu::always_inline]] inline void multiplyTile(const Product &tile) {
  std::array<const float *, Height> aRows;
#pragma unroll
  for (int i = 0; i < Height; ++i) {
    aRows[i] = opaque(tile.a.data + (i * tile.a.rowStride));
    __builtin_prefetch(tile.c[i] + (Width * kLanes) - 1);
  }
  std::array<std::array<Vector, Width>, Height> sums = {};
  const float *b = tile.b.data;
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
#pragma unroll
    for (int i = 0; i < Height * Width; ++i)
      sums[i / Width][i % Width] +=
          load(tile.addend.from(i / Width, 0).data + (i % Width * kLanes));
  }
#pragma unroll
  for (int i = 0; i < Height * Width; ++i)
    store(tile.c[i / Width] + (i % Width * kLanes), sums[i / Width][i % Width]);
}

/// Computes the columns of a strip that fill whole vectors.
template <int Height>
void multiplyStrip(const Product &product, std::int64_t row, std::int64_t panelStride) {
  Product rest = product.part(row, 0, Height, product.n);
  for (std::int64_t panel = 0; rest.n >= kPanel; rest.n -= kPanel, ++panel) {
    // Each of the first panels fetches a row for the next strip.
    if (rest.a.columnStride == 1 && panel < Height)
      for (std::int64_t term = 0; term < rest.k; term += kCacheLineFloats)
        __builtin_prefetch(rest.a.from(Height + panel, term).data, 0, 2);
    multiplyTile<Height, kPanelVectors>(rest);
    rest.b.data += panelStride;
    rest.c.data += kPanel;
    if (rest.addend.data != nullptr)
      rest.addend.data += kPanel;
  }
  if (rest.n >= kLanes)
    multiplyTile<Height, 1>(rest);
}

template <std::size_t... Index>
constexpr auto stripKernels(std::index_sequence<Index...> /*heights*/) {
  return std::array{&multiplyStrip<Index + 1>...};
}

/// By height, less one.
constexpr auto kStripKernels = stripKernels(std::make_index_sequence<kStrip>());

/// Computes the last columns of a strip, too few for a vector, by way of a buffer.
void multiplyFringe(const Product &product, std::int64_t row, std::int64_t height,
                    std::int64_t panelStride) {
  const std::int64_t width = product.n % kLanes;
  const std::int64_t column = product.n - width;
  const Product fringe = product.part(row, column, height, width);

  std::array<float, kStrip * kLanes> storage = {};
  Product widened = fringe;
  widened.n = kLanes;
  widened.b.data = product.b.data + (column / kPanel * panelStride) + (column % kPanel);
  widened.c = {storage.data(), kLanes};
  if (fringe.addend.data != nullptr) {
    copyElements(fringe.addend, height, width, widened.c);
    widened.addend = widened.c.view();
  }
  kStripKernels[height - 1](widened, 0, 0);
  copyElements(widened.c.view(), height, width, fringe.c);
}

} // namespace

void copyBlock(Strided source, std::int64_t rows, std::int64_t columns, Rows destination) {
  const std::int64_t wholeColumns = columns / kLanes * kLanes;
  if (source.columnStride == 1) {
    for (std::int64_t row = 0; row < rows; ++row)
      for (std::int64_t column = 0; column < wholeColumns; column += kLanes)
        store(destination[row] + column, load(source.data + (row * source.rowStride) + column));
  } else {
    const std::int64_t wholeRows = rows / kLanes * kLanes;
    copyTransposing(source, wholeRows, wholeColumns, destination);
    if (wholeRows < rows)
      copyElements(source.from(wholeRows, 0), rows - wholeRows, wholeColumns,
                   destination.from(wholeRows, 0));
  }
  copyElements(source.from(0, wholeColumns), rows, columns - wholeColumns,
               destination.from(0, wholeColumns));
}

void copyPadded(Strided source, std::int64_t rows, std::int64_t columns, Rows destination) {
  if (columns % kPanel != 0)
    for (std::int64_t row = 0; row < rows; ++row)
      std::memset(destination[row] + (columns / kPanel * kPanel), 0, kPanel * sizeof(float));
  copyBlock(source, rows, columns, destination);
}

void multiplyBlock(const Product &product, std::int64_t panelStride) {
  for (std::int64_t row = 0; row < product.m;) {
    // Two short strips at the end keep more sums in flight than a full one and a sliver.
    const std::int64_t left = product.m - row;
    const std::int64_t height =
        left >= 2 * kStrip ? kStrip : divideUp(left, divideUp(left, kStrip));
    kStripKernels[height - 1](product, row, panelStride);
    if (product.n % kLanes != 0)
      multiplyFringe(product, row, height, panelStride);
    row += height;
  }
}

} // namespace dtc::runtime::DTC_ISA
