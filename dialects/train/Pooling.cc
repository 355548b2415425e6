#include "dialects/train/Train.h"

using namespace mlir;

namespace dtc::train {

template <typename Op>
static WindowSettings settingsOf(Op &op) {
  WindowSettings settings(op, op.getSize());
  settings.stride = op.getStride().value_or(op.getSize());
  settings.ceil = op.getCeil();
  return settings;
}

template <typename Op>
static LogicalResult inferOutput(std::optional<Location> location, Op &op, RankedTensorType input,
                                 SmallVectorImpl<Type> &types) {
  const auto window = settingsOf(op).over(input, location);
  if (failed(window))
    return failure();
  types.push_back(outputTypeOf(input, *window, input.getShape().back()));
  return success();
}

template <typename Op>
static LogicalResult verifyGradient(Op op) {
  SmallVector<Type, 1> output;
  if (failed(inferOutput(op.getLoc(), op, op.getType(), output)))
    return failure();
  return expectType(op.getLoc(), "the output's gradient", op.getOutputGradient(),
                    cast<ShapedType>(output.front()).getShape(), op.getType().getElementType());
}

static std::optional<Sharding> shardChannels(Operation *op, Split split) {
  if (split.dimension != rankOf(op->getResult(0)) - 1)
    return std::nullopt;
  return Sharding{SmallVector<std::optional<Split>>(op->getNumOperands() + 1, split)};
}

LogicalResult MaxPoolOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                          Adaptor adaptor, SmallVectorImpl<Type> &types) {
  return inferOutput(location, adaptor, typeOf(adaptor.getInput()), types);
}

Window MaxPoolOp::getWindow() { return *settingsOf(*this).over(getInput().getType()); }

Terms MaxPoolOp::differentiate(Term gradient) {
  return {gradient.builder().make<MaxPoolGradientOp>(
      getInput().getType(), Value(gradient), getInput(), getSizeAttr(), getStrideAttr(),
      getPaddingAttr(), getEndPaddingAttr(), getDilationAttr(), getCeilAttr())};
}

std::optional<Sharding> MaxPoolOp::shard(unsigned, Split split, int64_t) {
  return shardChannels(*this, split);
}

LogicalResult MaxPoolGradientOp::verify() {
  if (failed(verifyGradient(*this)))
    return failure();
  return expectType(getLoc(), "the input", getInput(), getType().getShape(),
                    getType().getElementType());
}

Window MaxPoolGradientOp::getWindow() { return *settingsOf(*this).over(getType()); }

std::optional<Sharding> MaxPoolGradientOp::shard(unsigned, Split split, int64_t) {
  return shardChannels(*this, split);
}

LogicalResult AveragePoolOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                              Adaptor adaptor, SmallVectorImpl<Type> &types) {
  return inferOutput(location, adaptor, typeOf(adaptor.getInput()), types);
}

Window AveragePoolOp::getWindow() { return *settingsOf(*this).over(getInput().getType()); }

Terms AveragePoolOp::differentiate(Term gradient) {
  return {gradient.builder().make<AveragePoolGradientOp>(
      getInput().getType(), Value(gradient), getSizeAttr(), getStrideAttr(), getPaddingAttr(),
      getEndPaddingAttr(), getDilationAttr(), getCeilAttr(), getCountPaddingAttr())};
}

std::optional<Sharding> AveragePoolOp::shard(unsigned, Split split, int64_t) {
  return shardChannels(*this, split);
}

LogicalResult AveragePoolGradientOp::verify() { return verifyGradient(*this); }

Window AveragePoolGradientOp::getWindow() { return *settingsOf(*this).over(getType()); }

std::optional<Sharding> AveragePoolGradientOp::shard(unsigned, Split split, int64_t) {
  return shardChannels(*this, split);
}

} // namespace dtc::train
