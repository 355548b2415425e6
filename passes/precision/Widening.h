// 16 bits are a way to store floats: an op computes in fp32, and rounds each result once.
#pragma once

#include "dialects/train/Train.h"

namespace dtc {

/// If the op is on 16-bit floats and generated code will compute it, replaces it with one in fp32
/// between casts. Returns the op that then does its work.
mlir::Operation *widen(mlir::Operation *op);

/// `op.differentiate(gradient)`, but a formula on 16-bit floats is worked out in fp32. It uses the
/// op's own operands and result, so those are all that has to be saved.
train::Terms differentiateWidened(train::Differentiable op, train::Term gradient);

} // namespace dtc
