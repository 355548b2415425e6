// To drop a value does not always save memory. Dropped values that depend on each other form a
// segment, which backward holds all at once, so the estimate is what is kept plus the largest
// segment. Values are dropped cheapest first under each of a series of limits on that segment, and
// of all the plans on the way, those stay that no other beats in both cost and memory.

#include "passes/recompute/Ladder.h"

#include "llvm/ADT/IntEqClasses.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc::recompute {
namespace {

/// Between one limit on a segment and the next.
constexpr double kLimitRatio = 1.3;

double elementsOf(Value value, int64_t rows) {
  return static_cast<double>(countElements(shapeOf(value), rows));
}

/// What backward takes, and what several ops use. Backward may not need the latter, such as a
/// residual stream, but to keep it is what cuts a segment short.
DenseSet<Value> valuesWorthKeeping(Fragments fragments) {
  DenseSet<Value> used;
  DenseSet<Value> worthKeeping;
  for (Operation &op : fragments.forward.front())
    for (const Value input : inputsOf(&op))
      if (op.hasTrait<OpTrait::IsTerminator>() || !used.insert(input).second)
        worthKeeping.insert(sourceOf(input));
  return worthKeeping;
}

} // namespace

Ladder::Ladder(Fragments fragments, int64_t rows) {
  findCandidates(fragments, rows);
  if (candidates.empty())
    return;
  auto cheapestFirst = llvm::to_vector(llvm::seq(candidates.size()));
  llvm::stable_sort(cheapestFirst, [&](size_t lhs, size_t rhs) {
    return candidates[lhs].cost / candidates[lhs].bytes <
           candidates[rhs].cost / candidates[rhs].bytes;
  });

  double total = 0;
  for (const Candidate &candidate : candidates)
    total += candidate.bytes;
  double limit = total / static_cast<double>(candidates.size());
  while (limit < total) {
    addRungs(cheapestFirst, total, limit);
    limit *= kLimitRatio;
  }
  addRungs(cheapestFirst, total, total);
  removeDominatedRungs();
}

void Ladder::findCandidates(Fragments fragments, int64_t rows) {
  const DenseSet<Value> worthKeeping = valuesWorthKeeping(fragments);
  DenseMap<Value, size_t> indices;
  const auto add = [&](Value value) {
    Candidate candidate{.value = value,
                        .bytes = elementsOf(value, rows) *
                                 static_cast<double>(byteWidth(typeOf(value).getElementType()))};
    llvm::SetVector<Operation *> ops;
    ops.insert(value.getDefiningOp());
    for (size_t next = 0; next < ops.size(); ++next) {
      candidate.cost += costOf(ops[next], rows);
      for (const Value input : inputsOf(ops[next])) {
        if (const auto found = indices.find(input); found != indices.end())
          candidate.inputs.push_back(found->second);
        else if (!isAlwaysKept(input))
          ops.insert(input.getDefiningOp());
      }
    }
    candidate.neighbours = candidate.inputs;
    for (const size_t input : candidate.inputs)
      candidates[input].neighbours.push_back(candidates.size());
    indices[value] = candidates.size();
    candidates.push_back(std::move(candidate));
  };
  for (Operation &op : fragments.forward.front())
    for (const Value result : op.getResults())
      if (worthKeeping.contains(result) && !isFree(result) && !isAlwaysKept(result))
        add(result);
}

void Ladder::addRungs(ArrayRef<size_t> cheapestFirst, double totalBytes, double segmentLimit) {
  std::vector<size_t> &order = orders.emplace_back();
  llvm::IntEqClasses segments(candidates.size());
  // By each segment's leader. A candidate that is kept leads an empty one.
  std::vector<double> segmentBytes(candidates.size());
  double cost = 0;
  double keptBytes = totalBytes;
  double largestSegment = 0;
  for (const size_t index : cheapestFirst) {
    const Candidate &candidate = candidates[index];
    llvm::SetVector<unsigned> joined;
    double bytes = candidate.bytes;
    for (const size_t neighbour : candidate.neighbours)
      if (const unsigned leader = segments.findLeader(neighbour);
          segmentBytes[leader] > 0 && joined.insert(leader))
        bytes += segmentBytes[leader];
    if (bytes > segmentLimit)
      continue;

    for (const unsigned leader : joined)
      segments.join(index, leader);
    segmentBytes[segments.findLeader(index)] = bytes;
    cost += candidate.cost;
    keptBytes -= candidate.bytes;
    largestSegment = std::max(largestSegment, bytes);
    order.push_back(index);
    rungs.push_back({orders.size() - 1, order.size(), cost, keptBytes + largestSegment});
  }
}

void Ladder::removeDominatedRungs() {
  llvm::stable_sort(rungs, [](const Rung &lhs, const Rung &rhs) {
    return std::tie(lhs.cost, lhs.bytes) < std::tie(rhs.cost, rhs.bytes);
  });
  std::vector<Rung> falling;
  for (const Rung &rung : rungs)
    if (falling.empty() || rung.bytes < falling.back().bytes)
      falling.push_back(rung);
  rungs = std::move(falling);
}

Plan Ladder::operator[](size_t rung) const {
  const auto dropped = ArrayRef(orders[rungs[rung].order]).take_front(rungs[rung].length);
  Plan plan;
  for (const Candidate &candidate : candidates)
    plan.kept.insert(candidate.value);
  DenseSet<size_t> starts;
  for (const size_t index : dropped) {
    plan.kept.erase(candidates[index].value);
    starts.insert_range(candidates[index].inputs);
  }
  for (auto [index, candidate] : llvm::enumerate(candidates))
    if (starts.contains(index) && plan.kept.contains(candidate.value) &&
        hasRows(shapeOf(candidate.value)))
      plan.checkpoints.push_back(candidate.value);
  return plan;
}

} // namespace dtc::recompute
