// Conversions between fp32 and the 16-bit floats, which are called low.
#pragma once

#include "dialects/train/Train.h"

namespace dtc {

/// Takes the job file's name for the type, and reports an error for any other.
mlir::FailureOr<mlir::Type> parseLowType(mlir::Location location, llvm::StringRef name);

bool isLow(mlir::Value value);

/// Whether the op casts from 16 bits to fp32. It may be null.
bool isWidening(mlir::Operation *op);
/// Whether the op casts from fp32 to 16 bits. It may be null.
bool isNarrowing(mlir::Operation *op);

/// Whether backward should do the cast again, as its input is smaller or in memory anyway.
bool isCheapCast(mlir::Operation *op);

/// A cast between floats that makes a repeated number anew, and undoes a widening.
train::Term convert(train::Term value, mlir::Type element);

/// A copy of a view or a concatenation, on operands of another element type. It has no name.
mlir::Value remakeOn(mlir::OpBuilder &builder, mlir::Operation *op, mlir::ValueRange operands);

} // namespace dtc
