#include "passes/analysis/KernelPlan.h"

#include "passes/analysis/Target.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

/// Enough work to hide the cost of starting a task, and little enough to balance threads.
constexpr int64_t kElementsPerTask = 8192;

static ArrayRef<int64_t> domainOf(exec::KernelOp kernel) {
  ArrayRef<int64_t> domain;
  const auto widen = [&](Value value) {
    if (shapeOf(value).size() > domain.size())
      domain = shapeOf(value);
  };
  for (Operation &op : kernel.front().without_terminator())
    widen(isa<ReduceOp>(op) ? op.getOperand(0) : op.getResult(0));
  for (const Value result : kernel.getYieldedValues())
    widen(result);
  return domain;
}

KernelPlan::KernelPlan(exec::KernelOp kernel, ArrayRef<Layout> layouts, int64_t maxRows)
    : kernel(kernel), maxRows(maxRows) {
  const ArrayRef<int64_t> domain = domainOf(kernel);
  rank = std::ssize(domain);
  perRow = hasRows(domain);
  for (const int64_t size : domain)
    sizes.push_back(countElements(size));
  for (const Layout &layout : layouts)
    strides.push_back(layout.strides);
  if (canMergeAxes())
    mergeAxes();
  assignStages();
  assignPartials();

  grain = llvm::divideCeilSigned(kElementsPerTask, elementsPerUnit());
  if (hasLines() && !partials.empty())
    grain = linesPerRecord();
}

/// Records must be small beside the data, but a GPU needs thousands of tasks to keep it busy.
int64_t KernelPlan::linesPerRecord() const {
  const auto forRecords = [&](int64_t records) {
    return llvm::divideCeilSigned(mostUnits(), records);
  };
  if (!targetsCuda(kernel))
    return std::max({grain, int64_t{16}, forRecords(256)});
  constexpr int64_t kElementsInFlight = 1 << 20;
  return std::max<int64_t>(
      8, forRecords(std::clamp<int64_t>(kElementsInFlight / elementsPerUnit(), 256, 4096)));
}

int64_t KernelPlan::units() const { return countElements(sizes) / elementsPerUnit(); }

int64_t KernelPlan::scratchBytes() const {
  return llvm::divideCeilSigned(mostUnits(), grain) * recordBytes;
}

bool KernelPlan::isWhole(Value value) const { return rank > 0 && rankOf(value) == rank; }

bool KernelPlan::isPerLine(Value result) const {
  return !isWhole(result) && llvm::none_of(partials, [&](const Partial &partial) {
    return partial.result() == result;
  });
}

/// Only if no op cares where in the domain an element lies.
bool KernelPlan::canMergeAxes() {
  return llvm::all_of(kernel.getArguments(), [&](Value argument) { return isWhole(argument); }) &&
         llvm::all_of(kernel.front().without_terminator(), [](Operation &op) {
           return op.hasTrait<Pointwise>() || isa<ConstantOp, BroadcastOp, RowsOp>(op);
         });
}

void KernelPlan::mergeAxes() {
  for (int64_t inner = rank - 1; inner > 0; --inner) {
    const int64_t outer = inner - 1;
    const bool outerIsTrivial = sizes[outer] == 1 && (outer > 0 || !perRow);
    const auto isEven = [&](const Shape &view) {
      return view[outer] == view[inner] * sizes[inner];
    };
    if (sizes[inner] != 1 && !outerIsTrivial && !llvm::all_of(strides, isEven))
      continue;
    for (Shape &view : strides)
      view.erase(view.begin() + (sizes[inner] == 1 ? inner : outer));
    sizes[outer] *= sizes[inner];
    sizes.erase(sizes.begin() + inner);
  }
}

void KernelPlan::assignStages() {
  DenseMap<Value, size_t> readyAt;
  size_t count = 0;
  for (Operation &op : kernel.front().without_terminator()) {
    size_t stage = 0;
    for (const Value operand : op.getOperands())
      stage = std::max(stage, readyAt.lookup(operand));
    auto reduce = dyn_cast<ReduceOp>(op);
    if (reduce && reduce.getForm() != ReduceOp::Form::AcrossLines) {
      stages.resize(std::max(stages.size(), stage + 1));
      stages[stage++].push_back(reduce);
    }
    readyAt[op.getResult(0)] = stage;
    if (isWhole(op.getResult(0)))
      count = std::max(count, stage + 1);
  }
  // The last stage stores the results, so there is one even if nothing is reduced.
  stages.resize(std::max({stages.size(), count, sizes.empty() ? size_t{0} : size_t{1}}));
}

void KernelPlan::assignPartials() {
  for (auto [index, result] : llvm::enumerate(kernel.getYieldedValues())) {
    auto reduce = result.getDefiningOp<ReduceOp>();
    if (!reduce || reduce.getForm() == ReduceOp::Form::WithinLines)
      continue;
    partials.push_back(
        {reduce, static_cast<unsigned>(kernel.getNumArguments() + index), recordBytes});
    const int64_t bytes =
        countElements(shapeOf(result)) * byteWidth(typeOf(result).getElementType());
    recordBytes += llvm::divideCeilSigned(bytes, exec::kAlignment) * exec::kAlignment;
  }
}

} // namespace dtc
