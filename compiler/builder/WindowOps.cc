#include "compiler/builder/Graph.h"

namespace dtc {
namespace {

using compiler::Call;

/// Gives a single number to each of the spatial axes of `input`.
Sizes perAxis(const Sizes &sizes, const Value &input) {
  const std::size_t axes = input.shape().size();
  return sizes.size() == 1 && axes > 2 ? Sizes(axes - 2, sizes.front()) : sizes;
}

/// Null for the op's default.
mlir::DenseI64ArrayAttr setting(Call &call, const Sizes &sizes, const Value &input) {
  return sizes.empty() ? nullptr : call.getDenseI64ArrayAttr(perAxis(sizes, input));
}

template <typename Op, typename... More>
Value pool(const Value &input, const Sizes &size, const PoolOptions &options, Caller caller,
           More... more) {
  Call call(input, caller);
  const Sizes window = perAxis(size, input);
  return call.infer<Op>(call.use(input), llvm::ArrayRef(window),
                        setting(call, options.stride, input), setting(call, options.padding, input),
                        setting(call, options.endPadding, input),
                        setting(call, options.dilation, input), options.ceil, more...);
}

} // namespace

Value convolution(const Value &input, const Value &weight, const std::optional<Value> &bias,
                  const ConvolutionOptions &options, Caller caller) {
  Call call(input, caller);
  return call.infer<train::ConvolutionOp>(
      call.use(input), call.use(weight), call.useIfAny(bias), setting(call, options.stride, input),
      setting(call, options.padding, input), setting(call, options.endPadding, input),
      setting(call, options.dilation, input), options.groups);
}

Value maxPool(const Value &input, const Sizes &size, const PoolOptions &options, Caller caller) {
  return pool<train::MaxPoolOp>(input, size, options, caller);
}

Value averagePool(const Value &input, const Sizes &size, const PoolOptions &options,
                  bool countsPadding, Caller caller) {
  return pool<train::AveragePoolOp>(input, size, options, caller, countsPadding);
}

} // namespace dtc
