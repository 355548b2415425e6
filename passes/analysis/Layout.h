#pragma once

#include "dialects/train/Types.h"

#include <optional>

namespace dtc {

/// Where a tensor's elements lie in a buffer, counted in elements. A buffer has room for the most
/// rows that a micro-batch can have, so no stride depends on the actual number.
struct Layout {
  int64_t offset = 0;
  train::Shape strides;

  bool operator==(const Layout &) const = default;

  static Layout contiguous(llvm::ArrayRef<int64_t> shape, int64_t offset = 0);
  /// Contiguous with the axes stored in `order`, the outermost first.
  static Layout ordered(llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<int64_t> order,
                        int64_t maxRows);
  static Layout of(mlir::MemRefType view);

  mlir::MemRefType viewType(mlir::RankedTensorType tensor) const;

  bool isContiguous(llvm::ArrayRef<int64_t> shape) const;
  /// Whether some elements share memory, as after a broadcast.
  bool repeats(llvm::ArrayRef<int64_t> shape) const;
  /// One past the last element.
  int64_t end(llvm::ArrayRef<int64_t> shape, int64_t maxRows) const;

  /// The same elements under another shape, if strides can express that.
  std::optional<Layout> reshaped(llvm::ArrayRef<int64_t> from, llvm::ArrayRef<int64_t> to) const;
  Layout advanced(int64_t axis, int64_t steps) const {
    return {offset + steps * strides[axis], strides};
  }
  /// The layout of a view op's result, given this one for its operand.
  std::optional<Layout> through(mlir::Operation *view) const;
};

} // namespace dtc
