#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialects/exec/ExecDialect.h.inc"
#include "dialects/exec/ExecEnums.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/exec/ExecTypes.h.inc"

#define GET_OP_CLASSES
#include "dialects/exec/ExecOps.h.inc"

namespace dtc::exec {

inline constexpr llvm::StringLiteral kSlotAttr = "exec.slot";
inline constexpr llvm::StringLiteral kOffsetAttr = "exec.offset";
inline constexpr llvm::StringLiteral kArenaBytesAttr = "exec.arena_bytes";
inline constexpr llvm::StringLiteral kScratchOffsetAttr = "exec.scratch_offset";
inline constexpr llvm::StringLiteral kHostOffsetAttr = "exec.host_offset";

/// Buffers start on a cache line, which also suits the widest vector.
inline constexpr int64_t kAlignment = 64;

std::optional<int64_t> slotOf(mlir::Operation *op);
void setSlot(mlir::Operation *op, std::optional<int64_t> slot);

} // namespace dtc::exec
