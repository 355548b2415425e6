#include "passes/Passes.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_BOUNDINDICESPASS
#include "passes/Passes.h.inc"

namespace {

/// A run of elements within each row of an input.
struct InputPart {
  ReadOp read;
  int64_t begin = 0;
  int64_t end = 0;
};

/// The part of an input that holds exactly the value's elements, if they are one run.
std::optional<InputPart> traceToInput(Value value) {
  const int64_t length = countElements(shapeOf(value));
  int64_t begin = 0;
  while (hasRows(shapeOf(value))) {
    if (auto read = value.getDefiningOp<ReadOp>())
      return InputPart{read, begin, begin + length};
    if (auto reshape = value.getDefiningOp<ReshapeOp>()) {
      value = reshape.getInput();
      continue;
    }
    auto slice = value.getDefiningOp<SliceOp>();
    if (!slice || slice.getAxis() != 1)
      break;
    value = slice.getInput();
    begin += slice.getBegin() * countElements(shapeOf(value).drop_front(2));
  }
  return std::nullopt;
}

struct BoundIndices : impl::BoundIndicesPassBase<BoundIndices> {
  using Base::Base;

  void runOnOperation() override {
    DenseMap<StringAttr, SetVector<Attribute>> bounds;
    getOperation().walk([&](Indexing op) {
      // What may not run promises nothing about every row.
      if (!isa<func::FuncOp>(op->getParentOp()))
        return;
      const IndexRange range = op.getIndexRange();
      if (auto part = traceToInput(range.indices))
        bounds[part->read.getSourceAttr().getAttr()].insert(IndexBoundAttr::get(
            &getContext(), part->begin, part->end, range.limit, range.ignorable));
    });
    for (InputOp input : getOperation().getOps<InputOp>())
      if (const auto found = bounds.find(input.getSymNameAttr()); found != bounds.end())
        input.setBoundsAttr(ArrayAttr::get(&getContext(), found->second.getArrayRef()));
  }
};

} // namespace
} // namespace dtc
