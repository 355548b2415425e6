#pragma once

#include "dialects/exec/Exec.h"
#include "passes/analysis/Layout.h"

namespace dtc::compiler {

/// Reads the memory plan.
class Addresses {
public:
  explicit Addresses(mlir::ModuleOp module) : symbols(module) {}

  /// The arena offset of a view's first element.
  uint64_t of(mlir::Value view) const;
  /// That of a `train.state` or `train.input`.
  static uint64_t ofDeclaration(mlir::Operation *declaration);

  mlir::SymbolTable symbols;
};

inline Layout layoutOf(mlir::Value view) {
  return Layout::of(llvm::cast<mlir::MemRefType>(view.getType()));
}

} // namespace dtc::compiler
