// What an op's sharding rule says, and helpers that write most rules in a line.
#pragma once

#include "dialects/train/Term.h"

namespace dtc::train {

/// Each rank holds a piece of each of `groups` equal parts of a dimension.
struct Split {
  int64_t dimension = 0;
  int64_t groups = 1;

  bool operator==(const Split &) const = default;
  /// Whether pieces of a dimension of this size need no padding.
  bool isEven(int64_t size, int64_t ranks) const { return size / groups % ranks == 0; }
  /// A rank's share of one group, padding included.
  int64_t lengthOf(int64_t size, int64_t ranks) const {
    return llvm::divideCeilSigned(size / groups, ranks);
  }
};

/// A way to run an op on pieces.
struct Sharding {
  /// For each operand and then each result. The others are whole.
  llvm::SmallVector<std::optional<Split>> splits;
  /// If set, each rank gives one term of the results, and this combines the terms.
  std::optional<Reduction> pending{};
  /// An operand that the op adds to its result. While a sum is pending only one rank may add it.
  std::optional<unsigned> addend{};
};

/// The operands and then the results.
mlir::Value tensorAt(mlir::Operation *op, unsigned position);

/// How any op runs with the tensor at `position` so split, if it can.
std::optional<Sharding> shardingOf(mlir::Operation *op, unsigned position, Split split,
                                   int64_t ranks);
bool hasShardingRule(mlir::Operation *op);

/// The rule of an op whose dimensions correspond as in an einsum: "mk,kn,+mn->mn". A letter that no
/// result has is summed over. A `_` cannot be split, `*` stands for the leading dimensions that
/// tensors share, and `+` marks the addend. Parts for operands that are left out are ignored.
std::optional<Sharding> shardByLetters(mlir::Operation *op, llvm::StringRef equation,
                                       unsigned position, Split split);

/// The letters that `*` gives to these dimensions.
std::string lettersOf(llvm::ArrayRef<int64_t> dimensions);

/// One rank's piece of a split dimension.
struct Piece {
  /// Of the tensor, among the op's operands and results.
  unsigned position = 0;
  Split split;
  /// Of the whole dimension.
  int64_t size = 0;
  int64_t ranks = 1;
  /// An i64 scalar, built when first asked for.
  llvm::function_ref<Term()> coordinate;

  int64_t length() const { return split.lengthOf(size, ranks); }
  /// Where the piece starts within each group.
  Term begin() const { return coordinate() * static_cast<double>(length()); }
  /// A vector of each element's index in the whole dimension, or `size` for padding.
  Term indices() const;
};

} // namespace dtc::train
