// What passes ask of an op when they choose where to cut a model.
#pragma once

#include "dialects/train/Train.h"

namespace dtc {

/// The op's scope up to its first number, so that `layers.3.attention` is part of `layers.3`.
llvm::StringRef layerOf(mlir::Operation *op);

/// Whether a value takes neither time nor memory to make again: a read, a constant or a view.
bool isFree(mlir::Value value);

/// Attention's mask stays in fp32, gets no gradient and may repeat its elements.
bool isAttentionMask(mlir::OpOperand &operand);

/// Roughly in floating-point operations. Loops make all their trips, and branches go both ways.
double costOf(mlir::Operation *op, int64_t rows);

} // namespace dtc
