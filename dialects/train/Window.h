// How a window slides over [batch, spatial axes..., channels].
#pragma once

#include "dialects/train/Types.h"

namespace dtc::train {

inline constexpr int64_t kMaxSpatialAxes = 3;

/// Output position p and tap t meet at input position p * stride + t * dilation - padding.
struct WindowAxis {
  int64_t inputs = 1;
  int64_t outputs = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padding = 0;
  int64_t endPadding = 0;
};

using Window = llvm::SmallVector<WindowAxis, kMaxSpatialAxes>;

/// What an op says of its window.
struct WindowSettings {
  using Numbers = std::optional<llvm::ArrayRef<int64_t>>;

  template <typename Op>
  WindowSettings(Op &op, llvm::ArrayRef<int64_t> size)
      : size(size), stride(op.getStride()), padding(op.getPadding()),
        endPadding(op.getEndPadding()), dilation(op.getDilation()) {}

  /// Fails, with an error at `location`, unless the window fits the input.
  mlir::FailureOr<Window> over(mlir::RankedTensorType input,
                               std::optional<mlir::Location> location = std::nullopt) const;

  llvm::ArrayRef<int64_t> size;
  Numbers stride;
  Numbers padding;
  Numbers endPadding;
  Numbers dilation;
  bool ceil = false;
};

/// The input's type with the window's output positions, and so many channels.
mlir::RankedTensorType outputTypeOf(mlir::RankedTensorType input, const Window &window,
                                    int64_t channels);

} // namespace dtc::train
