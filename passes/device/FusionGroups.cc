// A group is open until an op outside it uses one of its values. Open groups therefore depend on no
// one who depends on them, and merging them can never make a cycle.

#include "passes/device/FusionGroups.h"

#include "dialects/dist/Dist.h"

#include <deque>

using namespace mlir;
using namespace dtc::train;

namespace dtc {
namespace {

/// Beyond this, a kernel gains nothing and takes long to compile.
constexpr size_t kMaxGroupSize = 512;

bool isGenerated(Operation *op) {
  return op->hasTrait<Pointwise>() || isa<ReduceOp, EmbeddingOp, IotaOp, RowsOp>(op);
}

ArrayRef<int64_t> domainOf(Operation *op) {
  return shapeOf(isa<ReduceOp>(op) ? op->getOperand(0) : op->getResult(0));
}

/// Whether the value is complete only once the whole kernel has run.
bool isCompletedLast(Value value) {
  auto reduce = value.getDefiningOp<ReduceOp>();
  return reduce && reduce.getForm() != ReduceOp::Form::WithinLines;
}

/// Scalars that need not share a kernel do so all the same, unless they go into an all-reduce. That
/// would chain it to the one before, and the two could not share a bucket.
bool joinsAnyScalars(Operation *op) {
  return domainOf(op).empty() && llvm::none_of(op->getUsers(), llvm::IsaPred<dist::AllReduceOp>);
}

struct Group {
  FusionGroup members;
  ArrayRef<int64_t> domain;
  bool open = true;

  bool hasRoom() const { return members.ops.size() < kMaxGroupSize; }
  bool isPerLine(ArrayRef<int64_t> shape) const {
    return domain.size() >= 2 && shape == domain.drop_back();
  }
};

class Grouper {
public:
  std::vector<FusionGroup> run(Block &block) {
    for (Operation &op : block)
      visit(&op);
    std::vector<FusionGroup> result;
    for (Group &group : groups)
      if (!group.members.ops.empty())
        result.push_back(std::move(group.members));
    return result;
  }

private:
  void visit(Operation *op) {
    if (auto broadcast = dyn_cast<BroadcastOp>(op))
      if (Group *group = groupToBroadcastIn(broadcast))
        return add(op, *group);
    if (!isGenerated(op)) {
      op->walk([&](Operation *user) { closeProducers(user, nullptr); });
      if (op->hasTrait<LibraryCall>() || op->getNumRegions() > 0)
        readers.clear();
      return;
    }
    if (isa<IotaOp, RowsOp>(op) && llvm::all_of(op->getUses(), isMadeInPlace))
      return;
    if (Group *group = closedScalarGroupFor(op))
      return add(op, *group);

    for (OpOperand &operand : op->getOpOperands())
      if (Group *group = producerOf(operand);
          group && (isIndexed(operand) || isCompletedLast(operand.get())))
        group->open = false;
    Group &group = chooseGroup(op);
    closeProducers(op, &group);
    add(op, group);
  }

  Group *producerOf(OpOperand &operand) {
    return isMadeInPlace(operand) ? nullptr : groupOf.lookup(operand.get().getDefiningOp());
  }

  void closeProducers(Operation *op, Group *except) {
    for (OpOperand &operand : op->getOpOperands())
      if (Group *group = producerOf(operand); group && group != except)
        group->open = false;
  }

  Group *groupToBroadcastIn(BroadcastOp broadcast) {
    Group *group = producerOf(broadcast.getInputMutable());
    const bool fits = group && group->open && group->domain == shapeOf(broadcast) &&
                      group->isPerLine(shapeOf(broadcast.getInput())) &&
                      broadcast.getAxes().back() == rankOf(broadcast) - 2 &&
                      !isCompletedLast(broadcast.getInput());
    return fits ? group : nullptr;
  }

  /// A scalar op that needs nothing but a scalar group's values can join it late. That keeps tiny
  /// kernels out of the middle of the optimizer's sweep.
  Group *closedScalarGroupFor(Operation *op) {
    if (!op->hasTrait<Pointwise>() || !domainOf(op).empty())
      return nullptr;
    Group *only = nullptr;
    for (OpOperand &operand : op->getOpOperands()) {
      if (isMadeInPlace(operand))
        continue;
      Group *group = producerOf(operand);
      if (!group || (only && group != only))
        return nullptr;
      only = group;
    }
    if (!only)
      only = lastScalarGroup;
    return only && !only->open && only->domain.empty() && only->hasRoom() ? only : nullptr;
  }

  /// Merges the open groups that the op can join, or starts a new one.
  Group &chooseGroup(Operation *op) {
    const ArrayRef<int64_t> domain = domainOf(op);
    Group *chosen = nullptr;
    const auto consider = [&](Group *group) {
      if (!group || !group->open || !group->hasRoom() || group == chosen)
        return;
      if (!chosen &&
          (group->domain == domain || (op->hasTrait<Pointwise>() && group->isPerLine(domain))))
        chosen = group;
      else if (chosen && chosen->domain == group->domain && chosen->hasRoom())
        chosen = merge(chosen, group);
    };
    // A group that would take the op as one number per line has the most to gain by staying open.
    for (OpOperand &operand : op->getOpOperands())
      if (Group *group = producerOf(operand); group && group->isPerLine(domain))
        consider(group);
    for (OpOperand &operand : op->getOpOperands())
      consider(producerOf(operand));
    // Ops that read the same tensor can share the pass over it.
    for (const Value operand : op->getOperands())
      if (Group *reader = groupOf.lookup(readers.lookup(operand));
          reader && reader->domain == domain)
        consider(reader);
    if (!chosen && joinsAnyScalars(op))
      consider(lastScalarGroup);
    return chosen ? *chosen : groups.emplace_back(Group{.domain = domain});
  }

  Group *merge(Group *first, Group *second) {
    if (first->members.ops.size() < second->members.ops.size())
      std::swap(first, second);
    for (Operation *op : second->members.ops)
      groupOf[op] = first;
    first->members.ops.append(second->members.ops);
    *second = Group{.open = false};
    return first;
  }

  void add(Operation *op, Group &group) {
    group.members.ops.push_back(op);
    groupOf[op] = &group;
    if (!group.open)
      return;
    group.members.anchor = op;
    if (group.domain.empty() && joinsAnyScalars(op))
      lastScalarGroup = &group;
    for (const Value operand : op->getOperands())
      if (!operand.getDefiningOp<BroadcastOp>() && !operand.getDefiningOp<IotaOp>() &&
          !splatOf(operand))
        readers[operand] = op;
  }

  std::deque<Group> groups;
  DenseMap<Operation *, Group *> groupOf;
  /// The latest op to read each value, since the last library call.
  DenseMap<Value, Operation *> readers;
  Group *lastScalarGroup = nullptr;
};

} // namespace

bool isIndexed(OpOperand &operand) {
  return isa<EmbeddingOp>(operand.getOwner()) && operand.getOperandNumber() == 0;
}

bool isMadeInPlace(OpOperand &operand) {
  return isGenerated(operand.getOwner()) && !isIndexed(operand) &&
         (splatOf(operand.get()) || isa_and_nonnull<IotaOp, RowsOp>(operand.get().getDefiningOp()));
}

std::vector<FusionGroup> findFusionGroups(Block &block) { return Grouper().run(block); }

} // namespace dtc
