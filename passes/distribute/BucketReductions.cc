#include "passes/Passes.h"
#include "passes/support/Functions.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_BUCKETREDUCTIONSPASS
#include "passes/Passes.h.inc"

namespace {

/// An all-reduce of one tensor, and the span of the block in which it can start.
struct Reduce {
  dist::AllReduceOp op;
  int64_t ready = 0;
  int64_t needed = 0;
};

SmallVector<Reduce> findReduces(Block &block) {
  DenseMap<Operation *, int64_t> positions;
  for (Operation &op : block)
    positions.try_emplace(&op, positions.size());
  SmallVector<Reduce> reduces;
  for (dist::AllReduceOp op : block.getOps<dist::AllReduceOp>()) {
    if (op.getNumOperands() != 1 || !op.getOperand(0).getDefiningOp())
      continue;
    Reduce reduce{op, positions.lookup(op.getOperand(0).getDefiningOp()), positions.size()};
    for (Operation *user : op->getUsers())
      reduce.needed = std::min(reduce.needed, positions.lookup(user));
    reduces.push_back(reduce);
  }
  llvm::stable_sort(reduces, [](const Reduce &a, const Reduce &b) { return a.ready < b.ready; });
  return reduces;
}

/// How many of the first reduces make one bucket.
size_t bucketLength(MutableArrayRef<Reduce> reduces, int64_t limit) {
  int64_t bytes = 0;
  int64_t needed = reduces.front().needed;
  for (auto [index, reduce] : llvm::enumerate(reduces)) {
    if (index > 0 && (bytes >= limit || reduce.ready >= needed ||
                      reduce.op.getAxis() != reduces.front().op.getAxis()))
      return index;
    const RankedTensorType type = typeOf(reduce.op.getOperand(0));
    bytes += type.getNumElements() * byteWidth(type.getElementType());
    needed = std::min(needed, reduce.needed);
  }
  return reduces.size();
}

void merge(MutableArrayRef<Reduce> bucket) {
  SmallVector<Value> inputs;
  SmallVector<Type> types;
  for (Reduce &reduce : bucket) {
    inputs.push_back(reduce.op.getOperand(0));
    types.push_back(reduce.op.getType(0));
  }
  dist::AllReduceOp last = bucket.back().op;
  OpBuilder builder(last.getContext());
  builder.setInsertionPointAfterValue(inputs.back());
  auto merged = builder.create<dist::AllReduceOp>(last.getLoc(), types, last.getAxis(), inputs);
  for (auto [reduce, result] : llvm::zip(bucket, merged.getResults())) {
    reduce.op.getResult(0).replaceAllUsesWith(result);
    reduce.op.erase();
  }
}

struct BucketReductions : impl::BucketReductionsPassBase<BucketReductions> {
  using Base::Base;

  void runOnOperation() override {
    for (func::FuncOp entry : entryPoints(getOperation())) {
      SmallVector<Reduce> reduces = findReduces(entry.front());
      for (MutableArrayRef<Reduce> rest = reduces; !rest.empty();) {
        const size_t length = bucketLength(rest, bytes);
        merge(rest.take_front(length));
        rest = rest.drop_front(length);
      }
    }
  }
};

} // namespace
} // namespace dtc
