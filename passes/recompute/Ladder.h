#pragma once

#include "passes/recompute/Plan.h"

#include <vector>

namespace dtc::recompute {

/// Plans that recompute more and more, and by an estimate need less and less memory.
class Ladder {
public:
  /// `rows` are those of a micro-batch.
  Ladder(Fragments fragments, int64_t rows);

  size_t size() const { return rungs.size(); }
  Plan operator[](size_t rung) const;

private:
  /// A value that may be kept or dropped. All between such values is recomputed with them.
  struct Candidate {
    mlir::Value value;
    double bytes = 0;
    /// Of computing it from other candidates.
    double cost = 0;
    /// Those other candidates.
    llvm::SmallVector<size_t> inputs;
    /// Its inputs, and the candidates that it is an input of.
    llvm::SmallVector<size_t> neighbours;
  };

  /// Drops the first `length` candidates of one of the `orders`.
  struct Rung {
    size_t order = 0;
    size_t length = 0;
    double cost = 0;
    double bytes = 0;
  };

  void findCandidates(Fragments fragments, int64_t rows);
  void addRungs(llvm::ArrayRef<size_t> cheapestFirst, double totalBytes, double segmentLimit);
  void removeDominatedRungs();

  /// In forward's order.
  std::vector<Candidate> candidates;
  std::vector<std::vector<size_t>> orders;
  std::vector<Rung> rungs;
};

} // namespace dtc::recompute
