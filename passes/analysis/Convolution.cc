#include "passes/analysis/Convolution.h"

#include "passes/analysis/Target.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

/// Windows take this much at most, unless one row's need more. Their products still fill a GPU.
static constexpr uint64_t kWindowBytes = uint64_t{256} << 20;

std::optional<Convolution> Convolution::of(Operation *op) {
  return TypeSwitch<Operation *, std::optional<Convolution>>(op)
      .Case([](ConvolutionOp op) {
        return Convolution{op, op.getInput(), op.getWeight(), op, op.getGroups()};
      })
      .Case([](ConvolutionInputGradientOp op) {
        return Convolution{op, op, op.getWeight(), op.getOutputGradient(), op.getGroups()};
      })
      .Case([](ConvolutionWeightGradientOp op) {
        return Convolution{op, op.getInput(), op, op.getOutputGradient(), op.getGroups()};
      })
      .Default([](Operation *) { return std::nullopt; });
}

uint64_t Convolution::scratchBytes(int64_t maxRows) const {
  if (!targetsCuda(op))
    return 0;
  uint64_t rowBytes = shapeOf(input).back() * sizeof(float);
  bool isPointwise = groups == 1;
  for (const WindowAxis &axis : cast<Windowed>(op).getWindow()) {
    rowBytes = llvm::SaturatingMultiply<uint64_t>(
        rowBytes, llvm::SaturatingMultiply<uint64_t>(axis.outputs, axis.taps));
    isPointwise &=
        axis.taps == 1 && axis.stride == 1 && axis.padding == 0 && axis.outputs == axis.inputs;
  }
  if (isPointwise)
    return 0;
  const uint64_t rows = std::clamp<uint64_t>(kWindowBytes / rowBytes, 1,
                                             countElements(shapeOf(input).front(), maxRows));
  return llvm::SaturatingMultiplyAdd<uint64_t>(rows, rowBytes,
                                               countElements(shapeOf(weight)) * sizeof(float));
}

} // namespace dtc
