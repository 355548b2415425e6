#pragma once

#include "dialects/train/Train.h"
#include "passes/analysis/Layout.h"

namespace dtc {

/// A `train.matmul` on strided operands, as loops around one plain matrix product c = a b.
struct MatmulGeometry {
  /// One or more letters of the equation, and each operand's stride along them.
  struct Loop {
    int64_t count = 1;
    /// Whether `count` is multiplied by the number of rows.
    bool perRow = false;
    int64_t a = 0;
    int64_t b = 0;
    int64_t c = 0;
    int64_t bias = 0;
  };

  /// Whether a is the op's rhs and b its lhs, which puts c's stride of 1 along n.
  bool swapped = false;
  Loop m;
  Loop n;
  Loop k;
  llvm::SmallVector<Loop> batch;

  /// Nothing if a BLAS could not take these layouts. `bias` is the layout of an addend that is not
  /// the result's own memory, or null.
  static std::optional<MatmulGeometry> of(train::MatmulOp op, const Layout &lhs, const Layout &rhs,
                                          const Layout &result, const Layout *bias,
                                          int64_t maxRows);

  /// A layout for an operand (0 or 1) that works whenever the other operand has its own.
  static Layout safeLayout(train::MatmulOp op, unsigned operand, int64_t maxRows);
};

} // namespace dtc
