#pragma once

#include "dialects/exec/Exec.h"
#include "passes/analysis/Layout.h"
#include "passes/analysis/ValueLifetimes.h"

namespace dtc {

/// Where a tensor is kept.
struct Place {
  mlir::Value buffer;
  Layout layout;

  bool operator==(const Place &) const = default;
};

/// Makes the buffers of one entry point, at the start of its new block.
class Buffers {
public:
  Buffers(mlir::Block &block, int64_t maxRows) : block(block), maxRows(maxRows) {}

  Place allocate(mlir::Value like, std::optional<Layout> layout = std::nullopt);
  Place allocateOnHost(mlir::Value like);
  /// One buffer that holds the tensors one after another, each aligned.
  llvm::SmallVector<Place> allocateTogether(mlir::ValueRange like);
  Place declared(mlir::FlatSymbolRefAttr symbol, mlir::RankedTensorType type, int64_t slot = 0);
  Place constant(mlir::DenseIntOrFPElementsAttr elements);

  /// The rows that a buffer has room for.
  int64_t rows() const { return maxRows; }

private:
  template <typename Op, typename... Arguments>
  mlir::Value create(mlir::Location location, Arguments... arguments);

  mlir::Block &block;
  int64_t maxRows;
  mlir::Operation *last = nullptr;
  llvm::DenseMap<mlir::Attribute, mlir::Value> shared;
};

/// Where values should be put so that their last user finds them in place. This looks from the end
/// of the block to its start, since it is the user who knows.
class Destinations {
public:
  Destinations(mlir::Block &block, const ValueLifetimes &lifetimes, Buffers &buffers);

  /// Always known for the results of concatenations and buckets.
  std::optional<Place> of(mlir::Value value) const;
  /// The state that the value ends up in, or null.
  mlir::FlatSymbolRefAttr stateOf(mlir::Value value) const { return states.lookup(value); }

private:
  void prefer(mlir::OpOperand &use, const Place &place);
  void visit(mlir::Block &block, Buffers &buffers);
  void visit(mlir::Operation *op, Buffers &buffers);
  void passStatesThrough(mlir::Operation *branch);

  const ValueLifetimes &lifetimes;
  llvm::DenseMap<mlir::Value, Place> places;
  llvm::DenseMap<mlir::Value, mlir::FlatSymbolRefAttr> states;
};

/// The operand whose memory the result must take over, or null.
mlir::OpOperand *tiedOperandOf(mlir::OpResult result);

/// Where each piece of a concatenation lies, given the place of the whole.
llvm::SmallVector<Place> placesOfPieces(mlir::Operation *concat, const Place &whole);

} // namespace dtc
