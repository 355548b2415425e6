#pragma once

#include "mlir/IR/Block.h"
#include "mlir/IR/BuiltinAttributes.h"

namespace dtc {

/// When the tensors of an entry point are last needed. A view keeps alive the tensor that it looks
/// at, its root, and all reads of one declaration in one slot have the same root. What a
/// loop or branch uses from outside lives until that op has ended.
class ValueLifetimes {
public:
  explicit ValueLifetimes(mlir::Block &block);

  mlir::Value rootOf(mlir::Value value) const { return roots.lookup_or(value, value); }
  /// The root of a state's reads, or null if it is never read.
  mlir::Value rootOf(mlir::StringAttr state) const { return reads.lookup({state, -1}); }

  /// Whether no op after this one uses the value's memory.
  bool isDeadAfter(mlir::Value value, mlir::Operation *op) const;
  /// Whether this use is the last, and its op has no other operand in that memory.
  bool isOnlyRemainingUse(mlir::OpOperand &use) const;

private:
  void visit(mlir::Operation *op);
  void recordUse(mlir::Value root, mlir::Operation *user);

  mlir::Block &top;
  llvm::DenseMap<mlir::Value, mlir::Value> roots;
  llvm::DenseMap<std::pair<mlir::StringAttr, int64_t>, mlir::Value> reads;
  llvm::DenseMap<mlir::Operation *, int64_t> positions;
  /// By root: the position of the last user, and how many of its operands have that root.
  llvm::DenseMap<mlir::Value, std::pair<int64_t, int>> lastUses;
};

} // namespace dtc
