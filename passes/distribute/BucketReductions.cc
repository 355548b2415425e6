#include "passes/Passes.h"
#include "passes/support/Functions.h"
#include "passes/support/Regions.h"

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

/// Only reduces along one axis, and of one element type, can share a bucket.
using Kind = std::pair<StringAttr, Type>;

Kind kindOf(dist::AllReduceOp op) {
  return {op.getAxisAttr(),
          op.getInputs().empty() ? Type() : typeOf(op.getOperand(0)).getElementType()};
}

SmallVector<Reduce> findReduces(Block &block, const Kind &kind) {
  DenseMap<Operation *, int64_t> positions;
  for (Operation &op : block)
    positions.try_emplace(&op, positions.size() + 1);
  SmallVector<Reduce> reduces;
  for (dist::AllReduceOp op : block.getOps<dist::AllReduceOp>()) {
    if (op.getNumOperands() != 1 || kindOf(op) != kind)
      continue;
    // What comes from outside the block is ready at 0.
    Reduce reduce{op, positions.lookup(op.getOperand(0).getDefiningOp()), positions.size()};
    for (Operation *user : op->getUsers())
      reduce.needed = std::min(reduce.needed, positions.lookup(block.findAncestorOpInBlock(*user)));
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
    if (index > 0 && (bytes >= limit || reduce.ready >= needed))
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
  if (bucket.back().ready == 0)
    builder.setInsertionPointToStart(last->getBlock());
  else
    builder.setInsertionPointAfterValue(inputs.back());
  auto merged = builder.create<dist::AllReduceOp>(last.getLoc(), types, last.getAxis(), inputs);
  for (auto [reduce, result] : llvm::zip(bucket, merged.getResults())) {
    reduce.op.getResult(0).replaceAllUsesWith(result);
    reduce.op.erase();
  }
}

void formBuckets(Block &block, int64_t limit) {
  // One kind at a time, since merging moves the ops that the next kind's positions refer to.
  SetVector<Kind> kinds;
  for (const dist::AllReduceOp op : block.getOps<dist::AllReduceOp>())
    kinds.insert(kindOf(op));
  for (const Kind &kind : kinds) {
    SmallVector<Reduce> reduces = findReduces(block, kind);
    for (MutableArrayRef<Reduce> rest = reduces; !rest.empty();) {
      const size_t length = bucketLength(rest, limit);
      merge(rest.take_front(length));
      rest = rest.drop_front(length);
    }
  }
}

struct BucketReductions : impl::BucketReductionsPassBase<BucketReductions> {
  using Base::Base;

  void runOnOperation() override {
    for (func::FuncOp entry : entryPoints(getOperation()))
      for (Block *block : blocksWithin(entry.front()))
        formBuckets(*block, bytes);
  }
};

} // namespace
} // namespace dtc
