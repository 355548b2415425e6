#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TensorEncoding.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialects/dist/DistDialect.h.inc"
#include "dialects/dist/DistEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/dist/DistAttrs.h.inc"

#define GET_OP_CLASSES
#include "dialects/dist/DistOps.h.inc"

namespace dtc::dist {

// On the module.
inline constexpr llvm::StringLiteral kMeshAttr = "dist.mesh";
inline constexpr llvm::StringLiteral kLocalAttr = "dist.local";

inline constexpr llvm::StringLiteral kDataAxis = "data";

/// 1 for an axis that the mesh lacks.
int64_t axisSize(mlir::ModuleOp module, llvm::StringRef axis);

Kind kindOn(mlir::Type tensor, llvm::StringRef axis);

/// The type with its placement along one axis changed to any kind but Split.
mlir::RankedTensorType placedOn(mlir::Type tensor, llvm::StringRef axis, Kind kind);

} // namespace dtc::dist
