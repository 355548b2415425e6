// Tensor types as the train dialect uses them.
#pragma once

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"
#include "mlir/IR/ValueRange.h"

#include <optional>

namespace dtc::train {

using Shape = llvm::SmallVector<int64_t>;

inline constexpr int64_t kMaxRank = 8;
/// Per tensor, with one row for `?`. Byte counts then stay far from overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 48;

inline mlir::RankedTensorType typeOf(mlir::Value value) {
  return llvm::cast<mlir::RankedTensorType>(value.getType());
}
inline llvm::ArrayRef<int64_t> shapeOf(mlir::Value value) {
  return llvm::cast<mlir::ShapedType>(value.getType()).getShape();
}
inline int64_t rankOf(mlir::Value value) { return static_cast<int64_t>(shapeOf(value).size()); }

/// Whether the first size is `?`.
inline bool hasRows(llvm::ArrayRef<int64_t> shape) {
  return !shape.empty() && mlir::ShapedType::isDynamic(shape.front());
}

/// The product of the sizes, with `rows` for `?`.
int64_t countElements(llvm::ArrayRef<int64_t> shape, int64_t rows = 1);

/// An i1 takes a byte.
int64_t byteWidth(mlir::Type element);

/// [begin, begin + 1, ..., end - 1].
Shape axisRange(int64_t begin, int64_t end);

/// The axes below `rank` that `axes` leaves out.
Shape otherAxes(llvm::ArrayRef<int64_t> axes, int64_t rank);

bool isValidShape(mlir::Type type);

/// Ops of this dialect look at shapes and element types, and leave placements to passes.
bool equalUpToPlacement(mlir::TypeRange lhs, mlir::TypeRange rhs);

/// For ops whose operands and result all have one type.
mlir::LogicalResult inferSameType(std::optional<mlir::Location> location, mlir::ValueRange operands,
                                  llvm::SmallVectorImpl<mlir::Type> &types);

/// Reports an error unless `value`, which the message calls `what`, has this shape and element.
mlir::LogicalResult expectType(std::optional<mlir::Location> location, llvm::StringRef what,
                               mlir::Value value, llvm::ArrayRef<int64_t> shape,
                               mlir::Type element);

} // namespace dtc::train
