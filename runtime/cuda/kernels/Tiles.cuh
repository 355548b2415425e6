// Products on CUDA cores, of any size, layout and type. A block makes a tile of the result, and
// each of its threads a 4 x 4 patch of that.
#pragma once

#include "runtime/cuda/kernels/Basics.cuh"

namespace dtc::runtime::gpu {

struct Matrix {
  DTC_DEVICE Matrix advanced(int64_t elements) const {
    return {address + elements * format::widthOf(precision), rowStride, columnStride, precision};
  }
  DTC_DEVICE Matrix from(int64_t row, int64_t column) const {
    return advanced(row * rowStride + column * columnStride);
  }
  DTC_DEVICE Matrix transposed() const { return {address, columnStride, rowStride, precision}; }
  DTC_DEVICE float operator()(int64_t row, int64_t column) const {
    return load(precision, address, row * rowStride + column * columnStride);
  }

  Address address;
  int64_t rowStride;
  int64_t columnStride;
  Precision precision;
};

/// How much of a tile lies before the end.
DTC_DEVICE int clip(int64_t remaining) {
  return remaining < kTile ? static_cast<int>(remaining) : kTile;
}

struct Patch {
  static constexpr int kSide = 4;
  /// Neighbouring lanes that share their rows.
  static constexpr int kLanes = kTile / kSide;
  static_assert(kLanes * kLanes == kTileThreads);

  /// Within the tile.
  static DTC_DEVICE int row(int i) { return thread() / kLanes * kSide + i; }
  static DTC_DEVICE int column(int j) { return thread() % kLanes * kSide + j; }

  template <typename Function>
  static DTC_DEVICE void forEachRow(Function function) {
#pragma unroll
    for (int i = 0; i < kSide; ++i)
      function(i);
  }

  template <typename Function>
  static DTC_DEVICE void forEach(Function function) {
    forEachRow([&](int i) { forEachRow([&](int j) { function(i, j); }); });
  }

  DTC_DEVICE void store(const Matrix &to, int rows, int columns) const {
    withElement(to.precision, [&]<typename T>(T) {
      forEach([&](int i, int j) {
        if (row(i) < rows && column(j) < columns)
          at<T>(to.address)[row(i) * to.rowStride + column(j)] = narrow<T>(values[i][j]);
      });
    });
  }

  float values[kSide][kSide] = {};
};

/// A block's shared memory. All its threads make each call.
class Multiplier {
public:
  /// The tile of a[rows, depth] b[columns, depth]^T. It has zeros past those rows and columns.
  DTC_DEVICE Patch product(const Matrix &a, int rows, const Matrix &b, int columns, int64_t depth) {
    Patch sum;
    for (int64_t done = 0; done < depth; done += kTile) {
      const int count = clip(depth - done);
      stage(left, a.from(0, done), rows, count);
      stage(right, b.from(0, done), columns, count);
      multiply(sum, count);
    }
    return sum;
  }

  /// Adds weights[:, depth] b[depth, columns] to tiles that lie side by side.
  template <int Spans>
  DTC_DEVICE void addWeighted(Patch (&sums)[Spans], const Patch &weights, const Matrix &b,
                              int depth, int columns) {
    Patch::forEach(
        [&](int i, int j) { left[Patch::column(j)][Patch::row(i)] = weights.values[i][j]; });
#pragma unroll
    for (int span = 0; span < Spans; ++span) {
      if (span * kTile >= columns)
        break;
      stage(right, b.from(0, span * kTile).transposed(), clip(columns - span * kTile), depth);
      multiply(sums[span], depth);
    }
  }

private:
  /// Indexed by depth first. The padding spreads a column over the banks.
  using Panel = float[kTile][kTile + Patch::kSide];

  /// Copies source[count, depth], with each warp reading along the axis that is contiguous.
  static DTC_DEVICE void stage(Panel &panel, const Matrix &source, int count, int depth) {
    const bool alongDepth = source.columnStride == 1;
    const int end = alongDepth ? (lane() < depth ? kTile : 0) : depth;
    withElement(source.precision, [&]<typename T>(T) {
#pragma unroll 4
      for (int other = warp(); other < end; other += kTileThreads / kWarp) {
        const int i = alongDepth ? other : lane();
        const int k = alongDepth ? lane() : other;
        const T *element = at<T>(source.address) + i * source.rowStride + k * source.columnStride;
        panel[k][i] = i < count ? widen(*element) : 0;
      }
    });
  }

  DTC_DEVICE void multiply(Patch &sum, int depth) const {
    __syncthreads();
#pragma unroll 4
    for (int k = 0; k < depth; ++k) {
      const float4 a = *reinterpret_cast<const float4 *>(&left[k][Patch::row(0)]);
      const float4 b = *reinterpret_cast<const float4 *>(&right[k][Patch::column(0)]);
      const float rows[] = {a.x, a.y, a.z, a.w};
      const float columns[] = {b.x, b.y, b.z, b.w};
      Patch::forEach(
          [&](int i, int j) { sum.values[i][j] = fmaf(rows[i], columns[j], sum.values[i][j]); });
    }
    __syncthreads();
  }

  alignas(16) Panel left;
  alignas(16) Panel right;
};

} // namespace dtc::runtime::gpu
