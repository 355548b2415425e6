#pragma once

#include "mlir/IR/Block.h"
#include "mlir/IR/Operation.h"

namespace dtc {

/// Moves many ops of a block at once. Moves name positions in the old order, and count from 1.
/// Whatever an op needs comes along, so no set of moves can break dominance.
class Timeline {
public:
  explicit Timeline(mlir::Block &block);

  /// That of the op around it, for a nested op, and 0 for null or for one outside the block.
  int64_t positionOf(mlir::Operation *op) const;
  int64_t end() const { return last + 1; }

  /// Ops that go to the same place keep the order of these calls.
  void moveAfter(mlir::Operation *op, int64_t position) { moves[op] = {position, ++calls}; }
  /// To just before its first user, which it must have.
  void moveToFirstUse(mlir::Operation *op) { moveAfter(op, end()); }

  /// Makes the moves. Ops that are new since the constructor must have one.
  void apply();

private:
  using Time = std::pair<int64_t, int64_t>;

  mlir::Block &block;
  llvm::DenseMap<mlir::Operation *, int64_t> positions;
  llvm::DenseMap<mlir::Operation *, Time> moves;
  int64_t last = 0;
  int64_t calls = 0;
};

} // namespace dtc
