// Copies of blocks, which is also where 16-bit values are widened and rounded.
#include "runtime/cpu/kernels/Blocks.h"

namespace dtc::runtime::DTC_ISA {
namespace {

template <typename From, typename To>
void copyElements(Strided source, std::int64_t rows, std::int64_t columns, Strided destination) {
  for (std::int64_t column = 0; column < columns; ++column)
    for (std::int64_t row = 0; row < rows; ++row)
      destination.at<To>(row)[column] =
          format::narrow<To>(format::widen(*source.at<From>(row, column)));
}

template <typename From, typename To>
void copyRows(Strided source, std::int64_t rows, std::int64_t columns, Strided destination) {
  for (std::int64_t row = 0; row < rows; ++row)
    for (std::int64_t column = 0; column < columns; column += kLanes)
      store(destination.at<To>(row) + column, load(source.at<From>(row) + column));
}

template <typename From, typename To>
void copyTransposing(Strided source, std::int64_t rows, std::int64_t columns, Strided destination) {
  for (std::int64_t column = 0; column < columns; column += kLanes) {
    for (std::int64_t row = 0; row < rows; row += kLanes) {
      const From *corner = source.at<From>(0, column) + row;
      Square square;
#pragma unroll
      for (std::int64_t lane = 0; lane < kLanes; ++lane)
        square[lane] = load(corner + (lane * source.columnStride));
      transpose(square, std::make_index_sequence<kLanes>());
#pragma unroll
      for (std::int64_t lane = 0; lane < kLanes; ++lane)
        store(destination.at<To>(row + lane) + column, square[lane]);
    }
  }
}

template <typename From, typename To>
void copyAs(const Strided &source, std::int64_t rows, std::int64_t columns,
            const Strided &destination) {
  const std::int64_t wholeColumns = columns / kLanes * kLanes;
  if (source.columnStride == 1) {
    copyRows<From, To>(source, rows, wholeColumns, destination);
  } else {
    const std::int64_t wholeRows = rows / kLanes * kLanes;
    copyTransposing<From, To>(source, wholeRows, wholeColumns, destination);
    if (wholeRows < rows)
      copyElements<From, To>(source.from(wholeRows, 0), rows - wholeRows, wholeColumns,
                             destination.from(wholeRows, 0));
  }
  if (wholeColumns < columns)
    copyElements<From, To>(source.from(0, wholeColumns), rows, columns - wholeColumns,
                           destination.from(0, wholeColumns));
}

} // namespace

void copyBlock(const Strided &source, std::int64_t rows, std::int64_t columns,
               const Strided &destination) {
  if (source.isNarrow())
    format::withType(source.precision,
                     [&]<typename T>() { copyAs<T, float>(source, rows, columns, destination); });
  else
    format::withType(destination.precision,
                     [&]<typename T>() { copyAs<float, T>(source, rows, columns, destination); });
}

void copyPadded(const Strided &source, std::int64_t rows, std::int64_t columns, Rows destination) {
  if (columns % kPanel != 0)
    for (std::int64_t row = 0; row < rows; ++row)
      std::memset(destination[row] + (columns / kPanel * kPanel), 0, kPanel * sizeof(float));
  copyBlock(source, rows, columns, destination);
}

} // namespace dtc::runtime::DTC_ISA
