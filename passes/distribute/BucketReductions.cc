#include "passes/Passes.h"
#include "passes/distribute/Buckets.h"
#include "passes/support/Functions.h"
#include "passes/support/Regions.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_BUCKETREDUCTIONSPASS
#include "passes/Passes.h.inc"

namespace {

/// Those along `copy` follow their reduce-scatters, which dtc-form-segments places.
bool isBucketed(Operation *op) {
  auto reduce = dyn_cast<dist::AllReduceOp>(op);
  return reduce && reduce.getAxis() != dist::kCopyAxis;
}

/// Scalar reductions that can all start where the first of them stands.
class Cluster {
public:
  Cluster(Operation *first, const Timeline &timeline)
      : start(timeline.positionOf(first)), timeline(&timeline) {}

  /// Whether all that the op needs can come along, and makes no more than `limit` bytes in all.
  bool admit(Operation *reduce, int64_t limit) {
    SmallVector<Value> needs(reduce->getOperands());
    while (!needs.empty() && bytes <= limit) {
      Operation *source = needs.pop_back_val().getDefiningOp();
      if (timeline->positionOf(source) < start || !brought.insert(source).second)
        continue;
      if (!isStepWork(source) && (!isa<dist::TakeOp>(source) || exec::slotOf(source)))
        return false;
      if (!source->hasTrait<View>() && !isa<ReadOp>(source))
        bytes += bytesOf(source->getResults());
      llvm::append_range(needs, source->getOperands());
    }
    return bytes <= limit;
  }

  int64_t start;

private:
  const Timeline *timeline;
  DenseSet<Operation *> brought;
  int64_t bytes = 0;
};

/// An update that needs its own tensor's norm stands between that norm and the next tensor's.
/// Moving the next norms ahead of it lets them share a message.
void clusterScalars(Block &block, ArrayRef<Operation *> reduces, int64_t limit) {
  Timeline timeline(block);
  std::optional<Cluster> cluster;
  for (Operation *reduce : reduces) {
    if (!llvm::all_of(reduce->getOperands(), [](Value input) { return rankOf(input) == 0; }))
      continue;
    if (cluster && cluster->admit(reduce, limit))
      timeline.moveAfter(reduce, cluster->start);
    else
      cluster.emplace(reduce, timeline);
  }
  timeline.apply();
}

void formBuckets(Block &block, ArrayRef<Operation *> reduces, int64_t limit) {
  Timeline timeline(block);
  SmallVector<Window> windows;
  for (Operation *reduce : reduces) {
    Window &window = windows.emplace_back(Window{.op = reduce, .needed = timeline.end()});
    for (const Value input : reduce->getOperands())
      window.ready = std::max(window.ready, timeline.positionOf(input.getDefiningOp()));
    for (Operation *user : reduce->getUsers())
      window.needed = std::min(window.needed, timeline.positionOf(user));
  }
  mergeWindows(std::move(windows), limit, timeline);
  timeline.apply();
}

struct BucketReductions : impl::BucketReductionsPassBase<BucketReductions> {
  using Base::Base;

  void runOnOperation() override {
    for (func::FuncOp entry : entryPoints(getOperation())) {
      for (Block *block : blocksWithin(entry.front())) {
        for (const Bucket &reduces : sortByKind(*block, isBucketed)) {
          clusterScalars(*block, reduces, bytes);
          formBuckets(*block, reduces, bytes);
        }
      }
    }
  }
};

} // namespace
} // namespace dtc
