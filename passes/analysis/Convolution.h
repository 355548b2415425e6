#pragma once

#include "dialects/train/Train.h"

namespace dtc {

/// A convolution or one of its gradients, in the forward op's terms. One of the three tensors is
/// the op's result.
struct Convolution {
  /// Nothing for any other op.
  static std::optional<Convolution> of(mlir::Operation *op);

  /// What the op's command needs. Only a GPU's has any: see `format::WindowScratch`.
  uint64_t scratchBytes(int64_t maxRows) const;

  mlir::Operation *op;
  mlir::Value input;
  mlir::Value weight;
  mlir::Value output;
  int64_t groups;
};

} // namespace dtc
