#include "dialects/train/Window.h"

#include "mlir/IR/Diagnostics.h"

using namespace mlir;

namespace dtc::train {

/// Products of two such numbers do not overflow.
static constexpr int64_t kMaxSetting = int64_t{1} << 30;

static LogicalResult verifyNumbers(std::optional<Location> location, StringRef name,
                                   WindowSettings::Numbers numbers, int64_t axes, int64_t least) {
  if (!numbers)
    return success();
  if (std::ssize(*numbers) != axes)
    return emitOptionalError(location, "the ", name, " needs a number for each of the ", axes,
                             " spatial axes, but is [", *numbers, "]");
  if (llvm::any_of(*numbers, [&](int64_t each) { return each < least || each > kMaxSetting; }))
    return emitOptionalError(location, "the ", name, " must lie in [", least, ", 2^30], but is [",
                             *numbers, "]");
  return success();
}

FailureOr<Window> WindowSettings::over(RankedTensorType input,
                                       std::optional<Location> location) const {
  const int64_t axes = input.getRank() - 2;
  if (axes < 1 || axes > kMaxSpatialAxes)
    return emitOptionalError(
        location, "the input must be [batch, 1 to 3 spatial axes, channels], but is ", input);
  if (failed(verifyNumbers(location, "window's size", size, axes, 1)) ||
      failed(verifyNumbers(location, "stride", stride, axes, 1)) ||
      failed(verifyNumbers(location, "padding", padding, axes, 0)) ||
      failed(verifyNumbers(location, "end padding", endPadding, axes, 0)) ||
      failed(verifyNumbers(location, "dilation", dilation, axes, 1)))
    return failure();

  Window window(axes);
  for (auto [index, axis] : llvm::enumerate(window)) {
    axis.inputs = input.getDimSize(index + 1);
    axis.taps = size[index];
    axis.stride = stride ? (*stride)[index] : 1;
    axis.dilation = dilation ? (*dilation)[index] : 1;
    axis.padding = padding ? (*padding)[index] : 0;
    axis.endPadding = endPadding ? (*endPadding)[index] : axis.padding;
    const int64_t span = ((axis.taps - 1) * axis.dilation) + 1;
    const int64_t padded = axis.padding + axis.inputs + axis.endPadding;
    const int64_t room = padded - span + (ceil ? axis.stride - 1 : 0);
    if (room < 0)
      return emitOptionalError(location, "the window spans ", span, " positions, but axis ",
                               index + 1, " of ", input, " has ", padded, " with its padding");
    axis.outputs = (room / axis.stride) + 1;
    if (ceil && (axis.outputs - 1) * axis.stride >= axis.padding + axis.inputs)
      --axis.outputs;
  }
  return window;
}

RankedTensorType outputTypeOf(RankedTensorType input, const Window &window, int64_t channels) {
  Shape shape{input.getDimSize(0)};
  for (const WindowAxis &axis : window)
    shape.push_back(axis.outputs);
  shape.push_back(channels);
  return input.clone(shape);
}

} // namespace dtc::train
