#include "passes/distribute/Buckets.h"

#include "dialects/dist/Dist.h"
#include "dialects/exec/Exec.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

SmallVector<Bucket> sortByKind(Block &block, function_ref<bool(Operation *)> wanted) {
  llvm::MapVector<std::tuple<OperationName, Type, Attribute>, Bucket> kinds;
  for (Operation &op : block) {
    if (!wanted(&op) || exec::slotOf(&op) || op.getNumOperands() == 0)
      continue;
    auto axis = op.getAttrOfType<StringAttr>("axis");
    if (axis != dist::kPipelineAxis)
      kinds[{op.getName(), getElementTypeOrSelf(op.getOperand(0)),
             isa<dist::AllReduceOp>(op) ? op.getPropertiesAsAttribute() : axis}]
          .push_back(&op);
  }
  return llvm::to_vector(llvm::make_second_range(kinds));
}

bool isStepWork(Operation *op) {
  return (op->hasTrait<View>() || isa<ReadOp, ConstantOp, ConcatOp, exec::DispatchOp>(op)) &&
         !exec::slotOf(op);
}

int64_t bytesOf(ValueRange tensors) {
  int64_t bytes = 0;
  for (const Value tensor : tensors)
    bytes += countElements(shapeOf(tensor)) * byteWidth(typeOf(tensor).getElementType());
  return bytes;
}

int64_t wholeBytes(Operation *collective) {
  return std::max(bytesOf(collective->getOperands()), bytesOf(collective->getResults()));
}

static Operation *mergeReductions(ArrayRef<Operation *> bucket) {
  SmallVector<Value> inputs;
  for (Operation *op : bucket)
    llvm::append_range(inputs, op->getOperands());
  auto last = cast<dist::AllReduceOp>(bucket.back());
  Operation *merged = OpBuilder(last).create<dist::AllReduceOp>(
      last.getLoc(), ValueRange(inputs).getTypes(), inputs, last->getAttrs());
  ValueRange rest = merged->getResults();
  for (Operation *op : bucket) {
    op->replaceAllUsesWith(rest.take_front(op->getNumResults()));
    rest = rest.drop_front(op->getNumResults());
  }
  return merged;
}

/// A tensor that several members would move alike moves once.
template <typename Op>
static Operation *mergeReshards(ArrayRef<Operation *> bucket) {
  llvm::MapVector<std::tuple<Value, int64_t, int64_t>, SmallVector<Value>> moves;
  for (Operation *member : bucket) {
    auto op = cast<Op>(member);
    for (auto [input, dimension, groups, result] :
         llvm::zip(op.getInputs(), op.getDimensions(), op.getGroups(), op.getResults()))
      moves[{input, dimension, groups}].push_back(result);
  }
  SmallVector<Value> inputs;
  SmallVector<Type> types;
  Shape dimensions;
  Shape groups;
  for (const auto &[move, results] : moves) {
    inputs.push_back(std::get<0>(move));
    dimensions.push_back(std::get<1>(move));
    groups.push_back(std::get<2>(move));
    types.push_back(results.front().getType());
  }
  auto last = cast<Op>(bucket.back());
  auto merged = OpBuilder(bucket.back())
                    .create<Op>(last.getLoc(), types, last.getAxis(), inputs, dimensions, groups);
  for (auto [move, result] : llvm::zip(moves, merged.getResults()))
    for (Value old : move.second)
      old.replaceAllUsesWith(result);
  return merged;
}

Operation *merge(ArrayRef<Operation *> bucket) {
  Operation *merged = TypeSwitch<Operation *, Operation *>(bucket.front())
                          .Case([&](dist::AllReduceOp) { return mergeReductions(bucket); })
                          .Case<dist::AllGatherOp, dist::ReduceScatterOp, dist::TakeOp>(
                              [&](auto op) { return mergeReshards<decltype(op)>(bucket); });
  for (Operation *op : bucket)
    op->erase();
  return merged;
}

SmallVector<Window> mergeWindows(SmallVector<Window> windows, int64_t limit, Timeline &timeline) {
  llvm::stable_sort(windows, [](const Window &a, const Window &b) { return a.ready < b.ready; });
  SmallVector<Window> buckets;
  for (const auto *next = windows.begin(); next != windows.end();) {
    Window &bucket = buckets.emplace_back(*next);
    Bucket members;
    int64_t bytes = 0;
    do {
      members.push_back(next->op);
      bytes += wholeBytes(next->op);
      bucket.ready = next->ready;
      bucket.needed = std::min(bucket.needed, next->needed);
    } while (++next != windows.end() && bytes < limit && next->ready < bucket.needed);
    bucket.op = merge(members);
    timeline.moveAfter(bucket.op, bucket.ready);
  }
  return buckets;
}

} // namespace dtc
