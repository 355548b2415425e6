// The device that a module is compiled for: the CPU, unless it has `exec.target = "cuda"`.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace dtc {

inline constexpr llvm::StringLiteral kTargetAttr = "exec.target";
inline constexpr llvm::StringLiteral kCudaTarget = "cuda";

inline void targetCuda(mlir::ModuleOp module) {
  module->setAttr(kTargetAttr, mlir::StringAttr::get(module.getContext(), kCudaTarget));
}

/// Of a module, or of anything within one.
inline bool targetsCuda(mlir::Operation *op) {
  for (; op != nullptr; op = op->getParentOp())
    if (auto target = op->getAttrOfType<mlir::StringAttr>(kTargetAttr))
      return target == kCudaTarget;
  return false;
}

} // namespace dtc
