#pragma once

#include "mlir/IR/Block.h"

#include <vector>

namespace dtc {

/// Ops that become one kernel.
struct FusionGroup {
  /// In an order that defines values before they are used.
  llvm::SmallVector<mlir::Operation *> ops;
  /// The op at whose place the kernel runs: its inputs all exist by then, and nothing outside has
  /// used its results.
  mlir::Operation *anchor = nullptr;
};

/// Groups the ops that generated code can compute, in one pass over the block.
std::vector<FusionGroup> findFusionGroups(mlir::Block &block);

/// Whether the op indexes the operand for itself, so that the operand must be whole in memory.
bool isIndexed(mlir::OpOperand &operand);

/// Whether each kernel makes this operand for itself, instead of reading it from memory.
bool isMadeInPlace(mlir::OpOperand &operand);

} // namespace dtc
