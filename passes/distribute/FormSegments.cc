// A collective on what is stored, such as the gather of a parameter, makes memory, and so starts
// late. One on what the step computes, such as the reduce-scatter of a gradient, frees memory, and
// so starts early. dtc-bufferize waits for each segment before it starts the next of its kind.

#include "passes/distribute/Buckets.h"
#include "passes/distribute/Segments.h"
#include "passes/support/Functions.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_FORMSEGMENTSPASS
#include "passes/Segments.h.inc"

namespace {

using OpSet = DenseSet<Operation *>;

bool needsOnly(Operation *op, const OpSet &sources) {
  return llvm::all_of(op->getOperands(),
                      [&](Value operand) { return sources.contains(operand.getDefiningOp()); });
}

bool needsAny(Operation *op, const OpSet &sources) {
  return llvm::any_of(op->getOperands(),
                      [&](Value operand) { return sources.contains(operand.getDefiningOp()); });
}

bool isCopyReduce(Operation *op) {
  auto reduce = dyn_cast<dist::AllReduceOp>(op);
  return reduce && reduce.getAxis() == dist::kCopyAxis;
}

//===------------------------------------------------------------------------------------------===//
// Late
//===------------------------------------------------------------------------------------------===//

/// The step work that depends on states and constants alone.
OpSet findStored(Block &block) {
  OpSet stored;
  for (Operation &op : block)
    if (isStepWork(&op) && needsOnly(&op, stored))
      stored.insert(&op);
  return stored;
}

/// Moves the collectives to where real work first needs them, with the work that feeds them and
/// that merely prepares their results.
void sink(Block &block, const OpSet &collectives, OpSet stored) {
  Timeline timeline(block);
  OpSet feeding = collectives;
  for (Operation &op : llvm::reverse(block))
    if (feeding.contains(&op))
      for (const Value operand : op.getOperands())
        feeding.insert(operand.getDefiningOp());

  OpSet prepared = collectives;
  for (Operation &op : block) {
    if (needsAny(&op, prepared) &&
        (op.hasTrait<View>() || (isStepWork(&op) && needsOnly(&op, stored))))
      prepared.insert(&op);
    if (prepared.contains(&op))
      stored.insert(&op);
    if (prepared.contains(&op) || feeding.contains(&op))
      timeline.moveToFirstUse(&op);
  }
  timeline.apply();
}

/// Merges collectives that stand at their first uses. A gather starts one segment ahead.
void startLate(Block &block, ArrayRef<Operation *> collectives, int64_t limit) {
  Timeline timeline(block);
  std::optional<int64_t> previous;
  while (!collectives.empty()) {
    // A tensor that a segment needs twice travels once.
    DenseSet<Value> counted;
    size_t length = 0;
    for (int64_t bytes = 0; length < collectives.size() && (length == 0 || bytes < limit); ++length)
      if (counted.insert(collectives[length]->getOperand(0)).second)
        bytes += wholeBytes(collectives[length]);

    const int64_t firstUse = timeline.positionOf(collectives.front()) - 1;
    Operation *segment = merge(collectives.take_front(length));
    timeline.moveAfter(segment,
                       isa<dist::AllGatherOp>(segment) ? previous.value_or(firstUse) : firstUse);
    previous = firstUse;
    collectives = collectives.drop_front(length);
  }
  timeline.apply();
}

//===------------------------------------------------------------------------------------------===//
// Early
//===------------------------------------------------------------------------------------------===//

/// The work that depends on the collectives alone, such as the sums of their results over slots.
SetVector<Operation *> findFollowers(Block &block, ArrayRef<Operation *> collectives) {
  OpSet results(collectives.begin(), collectives.end());
  OpSet known = results;
  SetVector<Operation *> followers;
  for (Operation &op : block) {
    if (results.contains(&op) || !needsOnly(&op, known))
      continue;
    if (isCopyReduce(&op) && needsAny(&op, results)) {
      // It has followers of its own.
      followers.insert(&op);
    } else if (isStepWork(&op) && !isa<ReadOp>(op)) {
      known.insert(&op);
      if (needsAny(&op, results)) {
        results.insert(&op);
        followers.insert(&op);
      }
    }
  }
  return followers;
}

/// For each op, the position by which it must have run: that of its first use by anything but a
/// follower, or of the next slot's work.
DenseMap<Operation *, int64_t> findNeeded(Block &block, const Timeline &timeline,
                                          const SetVector<Operation *> &followers) {
  DenseMap<Operation *, int64_t> needed;
  int64_t barrier = timeline.end() - 1;
  for (Operation &op : llvm::reverse(block)) {
    int64_t earliest = barrier;
    for (Operation *user : op.getUsers())
      earliest = std::min(earliest,
                          followers.contains(user) ? needed.at(user) : timeline.positionOf(user));
    needed[&op] = earliest;
    if (exec::slotOf(&op) || isa<CommitOp>(op))
      barrier = timeline.positionOf(&op);
  }
  return needed;
}

/// The span in which each collective can start.
SmallVector<Window> findWindows(Block &block, const Timeline &timeline, const OpSet &collectives,
                                const DenseMap<Operation *, int64_t> &needed) {
  // Whatever prepares a gradient comes along, but not the update that makes a parameter's piece.
  const bool isScatter = isa<dist::ReduceScatterOp>(*collectives.begin());
  SmallVector<Window> windows;
  // The position after which a user of the op could start.
  DenseMap<Operation *, int64_t> made;
  for (Operation &op : block) {
    int64_t ready = 0;
    for (const Value operand : op.getOperands())
      ready = std::max(ready, made.lookup(operand.getDefiningOp()));
    const bool comesAlong = isStepWork(&op) && (isScatter || !isa<exec::DispatchOp>(op));
    // Any earlier, a copy's all-reduce would wait for the reduce-scatter that has just started.
    if (!comesAlong && (!collectives.contains(&op) || isCopyReduce(&op)))
      ready = std::max(ready, timeline.positionOf(&op));
    made[&op] = ready;
    if (collectives.contains(&op)) {
      windows.push_back({&op, ready, needed.at(&op)});
      // Too late for a user to join its segment.
      made[&op] = std::max(ready, needed.at(&op));
    }
  }
  return windows;
}

void startEarly(Block &block, ArrayRef<Operation *> collectives, int64_t limit) {
  Timeline timeline(block);
  const SetVector<Operation *> followers = findFollowers(block, collectives);
  const auto segments =
      mergeWindows(findWindows(block, timeline, {collectives.begin(), collectives.end()},
                               findNeeded(block, timeline, followers)),
                   limit, timeline);

  // A segment has until the next one starts, and then its followers run.
  DenseMap<Operation *, int64_t> done;
  for (auto [index, segment] : llvm::enumerate(segments))
    done[segment.op] = index + 1 < segments.size()
                           ? std::min(segments[index + 1].ready, segment.needed - 1)
                           : segment.needed - 1;
  for (Operation *follower : followers) {
    int64_t latest = 0;
    for (const Value operand : follower->getOperands())
      latest = std::max(latest, done.lookup(operand.getDefiningOp()));
    timeline.moveAfter(follower, done[follower] = latest);
  }
  timeline.apply();
}

void formSegments(Block &block, int64_t limit, int64_t shards) {
  const OpSet stored = findStored(block);
  const auto isLate = [&](Operation *op) {
    return isa<dist::AllGatherOp, dist::TakeOp>(op) && needsOnly(op, stored);
  };
  const auto isEarly = [&](Operation *op) {
    return isa<dist::AllGatherOp, dist::ReduceScatterOp, dist::TakeOp>(op) && !isLate(op);
  };

  OpSet late;
  for (const Bucket &kind : sortByKind(block, isLate))
    late.insert_range(kind);
  if (!late.empty())
    sink(block, late, stored);
  for (const Bucket &kind : sortByKind(block, isLate))
    startLate(block, kind, limit);
  for (const Bucket &kind : sortByKind(block, isEarly))
    startEarly(block, kind, limit);
  // Their operands are pieces.
  for (const Bucket &kind : sortByKind(block, isCopyReduce))
    startEarly(block, kind, limit / shards);
}

struct FormSegments : impl::FormSegmentsPassBase<FormSegments> {
  using Base::Base;

  void runOnOperation() override {
    for (func::FuncOp entry : entryPoints(getOperation())) {
      eraseDeadOps(entry);
      formSegments(entry.front(), bytes, dist::axisSize(getOperation(), dist::kShardAxis));
    }
  }
};

} // namespace
} // namespace dtc
