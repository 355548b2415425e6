#pragma once

#include "dialects/train/Train.h"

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
inline constexpr llvm::StringLiteral kPlacedAttr = "dist.placed";

inline constexpr llvm::StringLiteral kDataAxis = "data";
inline constexpr llvm::StringLiteral kShardAxis = "shard";
inline constexpr llvm::StringLiteral kCopyAxis = "copy";
inline constexpr llvm::StringLiteral kTensorAxis = "tensor";
inline constexpr llvm::StringLiteral kPipelineAxis = "pipeline";

/// Null unless the mesh of the module, or of the one around it, has the axis.
mlir::IntegerAttr findAxis(mlir::ModuleOp module, llvm::StringRef axis);
/// 1 for an axis that the mesh lacks.
int64_t axisSize(mlir::ModuleOp module, llvm::StringRef axis);
void addAxis(mlir::ModuleOp module, llvm::StringRef axis, int64_t size);

/// Adds the axis, as the one that types are placed on.
void beginPlacing(mlir::ModuleOp module, llvm::StringRef axis, int64_t size);
/// Empty while types are local.
llvm::StringRef placedAxis(mlir::ModuleOp module);

/// The modules of a pipeline's stages, in order, or else the module itself.
llvm::SmallVector<mlir::ModuleOp> stagesOf(mlir::ModuleOp root);

mlir::LogicalResult verifySplit(llvm::ArrayRef<int64_t> shape, train::Split split,
                                llvm::function_ref<mlir::InFlightDiagnostic()> emitError);

/// Checks that `pieces` are the local pieces of `wholes`, which may be tensors or views.
mlir::LogicalResult verifyPieces(mlir::Operation *op, llvm::StringRef axis, mlir::TypeRange pieces,
                                 mlir::TypeRange wholes, llvm::ArrayRef<int64_t> dimensions,
                                 llvm::ArrayRef<int64_t> groups);

Kind kindOn(mlir::Type tensor, llvm::StringRef axis);
std::optional<train::Split> splitOf(mlir::Type tensor);

/// `kind` is any but Split.
mlir::RankedTensorType placedOn(mlir::Type tensor, llvm::StringRef axis, Kind kind);
mlir::RankedTensorType placedOn(mlir::Type tensor, llvm::StringRef axis, train::Split split);

} // namespace dtc::dist
