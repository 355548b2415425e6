#pragma once

#include "dialects/exec/Exec.h"
#include "dialects/train/Train.h"
#include "passes/analysis/Layout.h"

namespace dtc {

/// The loop nest of a fused kernel on particular views.
///
/// The kernel's units of work are the lines of its domain or, if that has only one axis, its
/// elements. Each line is walked once per stage: a stage can use what the ones before it reduced.
/// Values are computed again in each stage rather than stored, as the line is in cache.
class KernelPlan {
public:
  /// `layouts` has the arguments' first, and then the results'. Scratch memory does not depend
  /// on them.
  KernelPlan(exec::KernelOp kernel, llvm::ArrayRef<Layout> layouts, int64_t maxRows);

  exec::KernelOp kernel;
  /// The domain's sizes, with 1 for '?', after merging axes that every view walks evenly.
  train::Shape sizes;
  /// Whether the first size is multiplied by the number of rows.
  bool perRow = false;
  /// For each view. Those of a value with fewer axes than the domain are for the first axes.
  llvm::SmallVector<train::Shape> strides;
  /// Units per task. With reductions across tasks it depends on the domain and the target alone,
  /// and so does the order of their additions.
  int64_t grain = 1;

  /// A result that is reduced across tasks. Each task leaves its share in its own scratch record,
  /// and a finishing function combines those in order.
  struct Partial {
    train::ReduceOp reduce;
    unsigned view = 0;
    int64_t recordOffset = 0;

    mlir::Value result() const { return reduce->getResult(0); }
    mlir::Type element() const { return train::typeOf(result()).getElementType(); }
    train::Reduction kind() const { return train::ReduceOp(reduce).getKind(); }
    /// Whether it has a number for each column, and not just one.
    bool isAcrossLines() const { return train::rankOf(result()) > 0; }
  };
  llvm::SmallVector<Partial> partials;
  int64_t recordBytes = 0;

  /// For each stage, the reductions along the line that it computes.
  llvm::SmallVector<llvm::SmallVector<train::ReduceOp>> stages;

  bool hasLines() const { return sizes.size() > 1; }
  /// Per row, if `perRow`.
  int64_t units() const;
  int64_t mostUnits() const { return units() * (perRow ? maxRows : 1); }
  int64_t elementsPerUnit() const { return hasLines() ? sizes.back() : 1; }
  int64_t scratchBytes() const;
  /// Whether the value has the domain's shape, and not just one number per line.
  bool isWhole(mlir::Value value) const;
  /// Whether a result has one number for each line, and is no partial.
  bool isPerLine(mlir::Value result) const;

private:
  bool canMergeAxes();
  void mergeAxes();
  void assignStages();
  void assignPartials();
  int64_t linesPerRecord() const;

  int64_t maxRows;
  int64_t rank = 0;
};

} // namespace dtc
