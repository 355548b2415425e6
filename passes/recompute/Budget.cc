// Estimates only put the plans in order. What a plan needs is measured, by lowering a copy.

#include "passes/recompute/Budget.h"

#include "dialects/dist/Dist.h"
#include "dialects/exec/Exec.h"
#include "passes/analysis/BatchLayout.h"
#include "passes/recompute/Ladder.h"

#include <numeric>

using namespace mlir;

namespace dtc::recompute {
namespace {

Plan keepEverything(Fragments fragments) {
  Plan plan;
  plan.kept.insert_range(fragments.saved());
  return plan;
}

Plan translate(const Plan &plan, const IRMapping &mapping) {
  Plan result;
  for (const Value value : plan.kept)
    result.kept.insert(mapping.lookup(value));
  for (const Value value : plan.checkpoints)
    result.checkpoints.push_back(mapping.lookup(value));
  return result;
}

class Search {
public:
  Search(Fragments fragments, uint64_t budget, bool offload, PassManager &rest)
      : fragments(fragments), budget(budget), offload(offload), rest(rest) {}

  /// Which plans are tried before one fits does not depend on the budget. So the least that any of
  /// them needs is a budget that succeeds.
  FailureOr<Plan> run() {
    if (Plan plain = keepEverything(fragments); fits(plain))
      return plain;
    const Ladder ladder(fragments, rows);
    // The estimate may be wrong about the last rung being the smallest.
    size_t untried = 0;
    for (const size_t end : {ladder.size() / 2, ladder.size() * 3 / 4, ladder.size()}) {
      if (end > untried && fits(ladder[end - 1]))
        return ladder[lowestFitting(ladder, untried, end - 1)];
      untried = end;
    }
    if (std::optional<Plan> layers = planByLayers(fragments); layers && fits(*layers))
      return std::move(*layers);
    if (broken)
      return failure();
    return emitError(fragments.forward.getLoc())
           << "the job does not fit in its memory_budget of " << budget
           << " bytes; the smallest budget that the planner reaches is " << smallest << " bytes";
  }

private:
  /// Bisects between a rung that is not tried yet and one that fits.
  size_t lowestFitting(const Ladder &ladder, size_t low, size_t high) {
    while (low < high) {
      const size_t middle = std::midpoint(low, high);
      if (fits(ladder[middle]))
        high = middle;
      else
        low = middle + 1;
    }
    return high;
  }

  bool fits(const Plan &plan) {
    if (broken)
      return false;
    const FailureOr<uint64_t> bytes = measure(plan);
    broken = failed(bytes);
    if (broken)
      return false;
    smallest = std::min(smallest, *bytes);
    return *bytes <= budget;
  }

  FailureOr<uint64_t> measure(const Plan &plan) {
    // The real run repeats any warning.
    const ScopedDiagnosticHandler quiet(rest.getContext(), [](Diagnostic &diagnostic) {
      return success(diagnostic.getSeverity() != DiagnosticSeverity::Error);
    });
    IRMapping mapping;
    OwningOpRef<ModuleOp> copy = cast<ModuleOp>(fragments.forward->getParentOp()->clone(mapping));
    applyPlan(*Fragments::find(*copy), translate(plan, mapping), offload);
    if (failed(rest.run(*copy)))
      return failure();
    uint64_t largest = 0;
    for (const ModuleOp stage : dist::stagesOf(*copy)) {
      const auto bytes = stage->getAttrOfType<IntegerAttr>(exec::kArenaBytesAttr);
      if (!bytes)
        return emitError(copy->getLoc(), "a memory budget needs a pipeline that plans memory");
      largest = std::max(largest, bytes.getValue().getZExtValue());
    }
    rows = BatchLayout::of(*copy)->microBatchSize;
    return largest;
  }

  Fragments fragments;
  uint64_t budget;
  bool offload;
  PassManager &rest;

  /// Of a micro-batch, which `rest` decides.
  int64_t rows = 1;
  uint64_t smallest = std::numeric_limits<uint64_t>::max();
  /// Whether `rest` has reported an error, after which nothing more is tried.
  bool broken = false;
};

} // namespace

FailureOr<Plan> planByBudget(Fragments fragments, uint64_t budget, bool offload,
                             PassManager &rest) {
  return Search(fragments, budget, offload, rest).run();
}

} // namespace dtc::recompute
