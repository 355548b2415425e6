#include "passes/device/LibraryLayouts.h"

#include "passes/analysis/Convolution.h"
#include "passes/analysis/MatmulGeometry.h"
#include "passes/support/OpFacts.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

static bool hasContiguousLines(ArrayRef<int64_t> shape, const Layout &layout) {
  return shape.back() == 1 || layout.strides.back() == 1;
}

/// Attention takes strided heads. All else, and all that a scatter takes, must be contiguous.
static bool accepts(Operation *call, Value value, const Layout &layout) {
  const ArrayRef<int64_t> shape = shapeOf(value);
  if (isa<AttentionOp, AttentionGradientOp>(call) && shape.size() == 4)
    return !layout.repeats(shape) && hasContiguousLines(shape, layout);
  return layout.isContiguous(shape);
}

/// A convolution takes its weight with the channels last, as it does its input.
static std::optional<Layout> requiredWeight(ArrayRef<int64_t> shape, const Layout &layout) {
  Shape order = otherAxes(1, std::ssize(shape));
  order.push_back(1);
  const Layout wanted = Layout::ordered(shape, order, /*maxRows=*/1);
  const auto agrees = [&](int64_t axis) {
    return shape[axis] == 1 || layout.strides[axis] == wanted.strides[axis];
  };
  return llvm::all_of(order, agrees) ? std::nullopt : std::optional(wanted);
}

bool acceptsOutput(OpResult result, const Layout &layout, int64_t maxRows) {
  auto matmul = dyn_cast<MatmulOp>(result.getOwner());
  if (!matmul)
    return accepts(result.getOwner(), result, layout);
  return MatmulGeometry::of(matmul, MatmulGeometry::safeLayout(matmul, 0, maxRows),
                            MatmulGeometry::safeLayout(matmul, 1, maxRows), layout, nullptr,
                            maxRows)
      .has_value();
}

SmallVector<std::optional<Layout>> requiredInputs(Operation *call, ArrayRef<Layout> inputs,
                                                  ArrayRef<Layout> outputs, int64_t maxRows) {
  SmallVector<std::optional<Layout>> required(inputs.size());
  auto matmul = dyn_cast<MatmulOp>(call);
  if (!matmul) {
    const std::optional<Convolution> convolution = Convolution::of(call);
    for (auto [operand, layout, copy] : llvm::zip(call->getOpOperands(), inputs, required)) {
      const ArrayRef<int64_t> shape = shapeOf(operand.get());
      if (convolution && operand.get() == convolution->weight)
        copy = requiredWeight(shape, layout);
      else if (isAttentionMask(operand) ? !hasContiguousLines(shape, layout)
                                        : !accepts(call, operand.get(), layout))
        copy = Layout::contiguous(shape);
    }
    return required;
  }
  // Copy neither operand, else one, else both.
  for (const unsigned copied : llvm::seq(4U)) {
    for (const unsigned operand : {0U, 1U})
      required[operand] = (copied >> operand & 1U) != 0
                              ? std::optional(MatmulGeometry::safeLayout(matmul, operand, maxRows))
                              : std::nullopt;
    if (MatmulGeometry::of(matmul, required[0].value_or(inputs[0]), required[1].value_or(inputs[1]),
                           outputs.front(), nullptr, maxRows))
      break;
  }
  return required;
}

bool acceptsBias(Operation *call, ArrayRef<Layout> inputs, const Layout &output, int64_t maxRows) {
  return MatmulGeometry::of(cast<MatmulOp>(call), inputs[0], inputs[1], output, &inputs[2], maxRows)
      .has_value();
}

} // namespace dtc
