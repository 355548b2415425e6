#include "passes/Passes.h"
#include "passes/analysis/Layout.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_BOUNDINDICESPASS
#include "passes/Passes.h.inc"

namespace {

/// Indices that are scattered more finely than this get no bound.
constexpr int64_t kMaxRuns = 4096;

/// A run of elements within each row of an input.
struct InputPart {
  ReadOp read;
  int64_t begin = 0;
  int64_t end = 0;
};

/// The runs that a view of an input covers in each row.
void addRuns(ReadOp read, const Layout &layout, ArrayRef<int64_t> shape,
             SmallVectorImpl<InputPart> &parts) {
  SmallVector<std::pair<int64_t, int64_t>> axes;
  for (auto [stride, size] : llvm::drop_begin(llvm::zip(layout.strides, shape)))
    if (stride != 0 && size != 1)
      axes.emplace_back(stride, size);
  llvm::sort(axes);

  int64_t length = 1;
  SmallVector<int64_t> begins{layout.offset};
  for (const auto &[stride, size] : axes) {
    if (stride == length) {
      length *= size;
      continue;
    }
    const int64_t count = std::ssize(begins);
    if (size > kMaxRuns / count)
      return;
    for (int64_t next = 0; next < count * (size - 1); ++next)
      begins.push_back(begins[next] + stride);
  }
  for (const int64_t begin : begins)
    parts.push_back({read, begin, begin + length});
}

/// Where a value's elements lie, if it is a strided view of an input.
std::optional<std::pair<ReadOp, Layout>> viewOfInput(Value value) {
  SmallVector<Operation *> views;
  for (; value.getDefiningOp() && value.getDefiningOp()->hasTrait<View>();
       value = views.back()->getOperand(0))
    views.push_back(value.getDefiningOp());
  auto read = value.getDefiningOp<ReadOp>();
  if (!read || !hasRows(shapeOf(read)))
    return std::nullopt;
  std::optional<Layout> layout = Layout::contiguous(shapeOf(read));
  for (Operation *view : llvm::reverse(views))
    if (!(layout = layout->through(view)))
      return std::nullopt;
  return std::pair(read, *layout);
}

/// The parts of inputs whose elements all end up among the indices.
SmallVector<InputPart> traceToInputs(Value indices) {
  SmallVector<InputPart> parts;
  SetVector<Value> sources;
  sources.insert(indices);
  for (size_t next = 0; next < sources.size(); ++next) {
    const Value value = sources[next];
    Operation *op = value.getDefiningOp();
    // These keep every element of their operands.
    if (isa_and_nonnull<ReshapeOp, TransposeOp, BroadcastOp, ConcatOp>(op))
      sources.insert_range(op->getOperands());
    else if (const auto view = viewOfInput(value))
      addRuns(view->first, view->second, shapeOf(value), parts);
  }
  return parts;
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
      for (InputPart &part : traceToInputs(range.indices))
        bounds[part.read.getSourceAttr().getAttr()].insert(
            IndexBoundAttr::get(&getContext(), part.begin, part.end, range.limit, range.ignorable));
    });
    for (InputOp input : getOperation().getOps<InputOp>())
      if (const auto found = bounds.find(input.getSymNameAttr()); found != bounds.end())
        input.setBoundsAttr(ArrayAttr::get(&getContext(), found->second.getArrayRef()));
  }
};

} // namespace
} // namespace dtc
