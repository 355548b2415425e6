#include "compiler/builder/Graph.h"

#include "mlir/IR/TypeUtilities.h"

#include <cmath>
#include <limits>

namespace dtc {

using compiler::Call;

Value linear(const Value &input, const Value &weight, const std::optional<Value> &bias,
             WeightLayout layout, Caller caller) {
  Call call(input, caller);
  return call.infer<train::LinearOp>(call.use(input), call.use(weight), call.useIfAny(bias),
                                     layout == WeightLayout::InOut);
}

Value embedding(const Value &table, const Value &indices, std::optional<std::int64_t> padding,
                Caller caller) {
  Call call(table, caller);
  return call.infer<train::EmbeddingOp>(call.use(table), call.use(indices),
                                        padding ? call.getI64IntegerAttr(*padding) : nullptr);
}

Value layerNorm(const Value &input, const Value &weight, const std::optional<Value> &bias,
                double epsilon, Caller caller) {
  Call call(input, caller);
  return call.infer<train::LayerNormOp>(call.use(input), call.use(weight), call.useIfAny(bias),
                                        epsilon);
}

Value rmsNorm(const Value &input, const Value &weight, double epsilon, Caller caller) {
  Call call(input, caller);
  return call.infer<train::RmsNormOp>(call.use(input), call.use(weight), epsilon);
}

Value softmax(const Value &input, Caller caller) {
  Call call(input, caller);
  return call.infer<train::SoftmaxOp>(call.use(input));
}

Value crossEntropy(const Value &logits, const Value &labels, Caller caller) {
  Call call(logits, caller);
  return call.infer<train::CrossEntropyOp>(call.use(logits), call.use(labels));
}

Value dropout(const Value &input, double rate, Caller caller) {
  Call call(input, caller);
  if (rate == 0)
    return input;
  return call.infer<train::DropoutOp>(call.use(input), rate, /*randomKey=*/mlir::Value());
}

Value rotary(const Value &input, double base, Caller caller) {
  Call call(input, caller);
  return call.infer<train::RotaryOp>(call.use(input), call.getF64FloatAttr(base),
                                     /*frequencies=*/mlir::ArrayAttr(), /*inverse=*/false);
}

Value rotary(const Value &input, const std::vector<double> &frequencies, Caller caller) {
  Call call(input, caller);
  return call.infer<train::RotaryOp>(call.use(input), /*base=*/mlir::FloatAttr(),
                                     call.getF64ArrayAttr(frequencies), /*inverse=*/false);
}

Value attention(const Value &query, const Value &key, const Value &value,
                const AttentionOptions &options, Caller caller) {
  Call call(query, caller);
  const Shape shape = query.shape();
  const auto headSize = static_cast<double>(shape.empty() ? 1 : shape.back());
  std::optional<Value> mask = options.mask;
  if (mask && mlir::getElementTypeOrSelf(call.use(*mask)).isInteger(1))
    mask = select(*mask, {0.0, caller}, {-std::numeric_limits<double>::infinity(), caller});
  return call.infer<train::AttentionOp, /*Results=*/2>(
      call.use(query), call.use(key), call.use(value), call.useIfAny(mask),
      options.scale.value_or(1 / std::sqrt(headSize)), options.causal, options.dropout,
      /*randomKey=*/mlir::Value());
}

} // namespace dtc
