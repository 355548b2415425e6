#include "runtime/cuda/kernels/Tiles.cuh"

namespace dtc::runtime::gpu {

extern "C" __global__ void __launch_bounds__(kTileThreads) matmul(const MatmulParameter p) {
  __shared__ Multiplier multiplier;
  const auto matrix = [&](const MatrixParameter &m, Precision precision) {
    return Matrix{m.address, m.rowStride, m.columnStride, precision};
  };
  Digits block{blockIdx.x};
  const int64_t column = int64_t{block.take(divideUp(p.n, kTile))} * kTile;
  const int64_t row = int64_t{block.take(divideUp(p.m, kTile))} * kTile;
  Matrix a = matrix(p.a, p.precision).from(row, 0);
  Matrix b = matrix(p.b, p.precision).from(0, column);
  Matrix c = matrix(p.c, p.resultPrecision).from(row, column);
  Matrix addend = matrix(p.addend, p.resultPrecision).from(row, column);
#pragma unroll 1
  for (int loop = 0; loop < p.loopCount; ++loop) {
    const int trip = block.take(p.loops[loop].count);
    a = a.advanced(trip * p.loops[loop].aStride);
    b = b.advanced(trip * p.loops[loop].bStride);
    c = c.advanced(trip * p.loops[loop].cStride);
  }
  if (p.addend.address == p.c.address)
    addend = c;

  const int rows = clip(p.m - row);
  const int columns = clip(p.n - column);
  Patch sum = multiplier.product(a, rows, b.transposed(), columns, p.k);
  if (p.addend.address != 0)
    Patch::forEach([&](int i, int j) {
      if (Patch::row(i) < rows && Patch::column(j) < columns)
        sum.values[i][j] += addend(Patch::row(i), Patch::column(j));
    });
  sum.store(c, rows, columns);
}

} // namespace dtc::runtime::gpu
