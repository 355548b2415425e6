// The arithmetic inside kernels, on scalars or on vectors, for any target.
#pragma once

#include "dialects/train/Train.h"

#include "mlir/IR/Builders.h"

namespace dtc::compiler {

/// `element`, in as many lanes as `like` has.
mlir::Type withElement(mlir::Type like, mlir::Type element);

/// How a kernel holds such an element. 16-bit floats are only moved and cast, so it holds their
/// bits.
mlir::Type heldAs(mlir::Type element);

mlir::Value emitConstant(mlir::ImplicitLocOpBuilder &builder, mlir::TypedAttr element);
mlir::Value integerLike(mlir::ImplicitLocOpBuilder &builder, mlir::Type type, int64_t value);

/// Computes an op with the Pointwise trait that does not decompose, and needs no widening.
mlir::Value emitPointwise(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op,
                          mlir::ValueRange operands);

/// The value that a reduction starts from.
mlir::Value emitIdentity(mlir::ImplicitLocOpBuilder &builder, train::Reduction kind,
                         mlir::Type type);
mlir::Value emitCombine(mlir::ImplicitLocOpBuilder &builder, train::Reduction kind, mlir::Value lhs,
                        mlir::Value rhs);

} // namespace dtc::compiler
