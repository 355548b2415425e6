// Knows how each value lies along one mesh axis, and builds the ops that change that.
#pragma once

#include "dialects/dist/Dist.h"

namespace dtc {

struct Placement {
  dist::Kind kind = dist::Kind::Replicated;
  train::Split split{};

  /// Replicated if there is no split.
  static Placement of(std::optional<train::Split> split) {
    return split ? Placement{dist::Kind::Split, *split} : Placement{};
  }
  static Placement partial() { return {dist::Kind::Partial}; }

  bool isSplit() const { return kind == dist::Kind::Split; }
  bool isPartial() const { return kind == dist::Kind::Partial; }
  bool isReplicated() const { return kind == dist::Kind::Replicated; }
  bool operator==(const Placement &) const = default;
};

/// Placements stay out of types until `writeTypes`, so that formulas need not know of them.
class Resharder {
public:
  Resharder(mlir::SymbolTable &symbols, llvm::StringRef axis, int64_t ranks)
      : symbols(symbols), axis(axis), ranks(ranks) {}

  Placement operator[](mlir::Value value) const { return placements.lookup(value); }
  void set(mlir::Value value, Placement placement) { placements[value] = placement; }
  void set(mlir::ResultRange results, const train::Sharding &sharding);

  /// The value in another placement, for `user`. Each is built once, so users must ask in order.
  mlir::Value reshard(mlir::Value value, Placement wanted, mlir::Operation *user);
  void reshard(mlir::OpOperand &operand, Placement wanted) {
    operand.set(reshard(operand.get(), wanted, operand.getOwner()));
  }
  /// The sum that a partial value has already been reduced to, or null.
  mlir::Value findSum(mlir::Value partial) const;

  /// Erases an op that nothing uses.
  void erase(mlir::Operation *op);
  void writeTypes(mlir::ModuleOp module) const;

  /// Builds an all-gather, a reduce-scatter or a take.
  template <typename Op>
  mlir::Value move(train::TermBuilder &term, mlir::Value value, train::Split split) {
    const mlir::Value moved =
        term.create<Op>(mlir::TypeRange(value.getType()), axis, value,
                        llvm::ArrayRef(split.dimension), llvm::ArrayRef(split.groups))
            .getResult(0);
    if (!std::is_same_v<Op, dist::AllGatherOp>)
      set(moved, Placement::of(split));
    return moved;
  }
  mlir::Value asPartial(train::TermBuilder &term, mlir::Value value);

private:
  mlir::Value build(train::TermBuilder &term, mlir::Value value, Placement wanted);
  mlir::Value remake(train::TermBuilder &term, mlir::Value whole, train::Split split);
  mlir::Value onFirstRankOnly(train::TermBuilder &term, mlir::Value whole);

  mlir::SymbolTable &symbols;
  llvm::StringRef axis;
  int64_t ranks;
  llvm::DenseMap<mlir::Value, Placement> placements;
  /// The same tensor in other placements.
  llvm::DenseMap<mlir::Value, llvm::SmallVector<mlir::Value, 2>> forms;
  int remakeDepth = 0;
};

} // namespace dtc
