// A convolution and its two gradients are one relation between an input, a weight and an output.

#include "dialects/train/Train.h"

using namespace mlir;

namespace dtc::train {

/// Takes [out, window..., in] to the weight's own [out, in, window...].
static Shape channelsSecond(int64_t rank) {
  Shape permutation{0, rank - 1};
  permutation.append(axisRange(1, rank - 1));
  return permutation;
}

static RankedTensorType weightTypeOf(ConvolutionWeightGradientOp op) {
  Shape shape(op.getType().getShape());
  if (shape.size() > 2)
    std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  return op.getType().clone(shape);
}

template <typename Op>
static Window windowOf(Op op, RankedTensorType input, RankedTensorType weight) {
  return *WindowSettings(op, weight.getShape().drop_front(2)).over(input);
}

template <typename Op>
static FailureOr<RankedTensorType> inferOutput(std::optional<Location> location, Op &op,
                                               RankedTensorType input, RankedTensorType weight) {
  if (weight.getRank() < 3 || weight.getRank() != input.getRank() || !weight.hasStaticShape() ||
      weight.getElementType() != input.getElementType())
    return emitOptionalError(location,
                             "the input must be [batch, spatial axes..., channels] and the weight "
                             "[out, in / groups, window...], of one element type, but they are ",
                             input, " and ", weight);
  const auto window = WindowSettings(op, weight.getShape().drop_front(2)).over(input, location);
  if (failed(window))
    return failure();
  const int64_t groups = op.getGroups();
  const int64_t in = input.getShape().back();
  const int64_t out = weight.getDimSize(0);
  if (groups < 1 || in % groups != 0 || out % groups != 0)
    return emitOptionalError(location, groups, " groups do not divide ", in, " input channels and ",
                             out, " output channels");
  if (weight.getDimSize(1) != in / groups)
    return emitOptionalError(location, "the weight ", weight, " takes ", weight.getDimSize(1),
                             " channels for each group, but the last axis of ", input, " gives ",
                             in / groups);
  return outputTypeOf(input, *window, out);
}

template <typename Op>
static LogicalResult verifyGradient(Op op, RankedTensorType input, RankedTensorType weight) {
  const auto output = inferOutput(op.getLoc(), op, input, weight);
  if (failed(output))
    return failure();
  return expectType(op.getLoc(), "the output's gradient", op.getOutputGradient(),
                    output->getShape(), output->getElementType());
}

static double flopsOf(Value output, Value weight, int64_t rows) {
  return 2 * static_cast<double>(countElements(shapeOf(output), rows)) *
         static_cast<double>(countElements(shapeOf(weight).drop_front()));
}

/// Only channels split. In `equation`, i and o are those of the input and the output, w is the
/// weight's own axis of input channels, and a dot stands for the spatial axes. Groups split whole.
template <typename Op>
static std::optional<Sharding> shardChannels(Op op, StringRef equation, unsigned position,
                                             Split split, int64_t ranks) {
  const bool isGrouped = op.getGroups() > 1;
  if (isGrouped && (split.groups != 1 || op.getGroups() % ranks != 0))
    return std::nullopt;
  std::string letters;
  for (const char letter : equation) {
    if (letter == '.')
      letters.append(op.getType().getRank() - 2, '_');
    else if (letter == 'w')
      letters += isGrouped ? '_' : 'i';
    else
      letters += isGrouped && letter == 'i' ? 'o' : letter;
  }
  return shardByLetters(op, letters, position, split);
}

template <typename Op>
static Terms keepOwnGroups(Op op, const Piece &piece) {
  if (op.getGroups() > 1)
    op.setGroups(op.getGroups() / piece.ranks);
  return {};
}

LogicalResult ConvolutionOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                              Adaptor adaptor, SmallVectorImpl<Type> &types) {
  const auto output =
      inferOutput(location, adaptor, typeOf(adaptor.getInput()), typeOf(adaptor.getWeight()));
  if (failed(output))
    return failure();
  types.push_back(*output);
  if (const Value bias = adaptor.getBias())
    return expectType(location, "the bias", bias, output->getShape().back(),
                      output->getElementType());
  return success();
}

Window ConvolutionOp::getWindow() {
  return windowOf(*this, getInput().getType(), getWeight().getType());
}

double ConvolutionOp::countFlops(int64_t rows) { return flopsOf(getResult(), getWeight(), rows); }

template <typename Gradient>
static Term gradientOf(ConvolutionOp op, ArrayRef<int64_t> shape, Term gradient, Value other) {
  return gradient.builder().make<Gradient>(
      gradient.type().clone(shape), Value(gradient), other, op.getStrideAttr(), op.getPaddingAttr(),
      op.getEndPaddingAttr(), op.getDilationAttr(), op.getGroupsAttr());
}

Terms ConvolutionOp::differentiate(Term gradient) {
  // First, so that it can fuse with whatever made the gradient.
  const Term bias = getBias() ? gradient.sumAcrossLines() : Term();
  Shape channelsLast(shapeOf(getWeight()));
  std::rotate(channelsLast.begin() + 1, channelsLast.begin() + 2, channelsLast.end());
  const Term weight =
      gradientOf<ConvolutionWeightGradientOp>(*this, channelsLast, gradient, getInput())
          .transpose(channelsSecond(gradient.rank()));
  return {gradientOf<ConvolutionInputGradientOp>(*this, shapeOf(getInput()), gradient, getWeight()),
          weight, bias};
}

std::optional<Sharding> ConvolutionOp::shard(unsigned position, Split split, int64_t ranks) {
  return shardChannels(*this, "_.i,ow.,+o->_.o", position, split, ranks);
}
Terms ConvolutionOp::localize(Piece &piece) { return keepOwnGroups(*this, piece); }

LogicalResult ConvolutionInputGradientOp::verify() {
  return verifyGradient(*this, getType(), getWeight().getType());
}

Window ConvolutionInputGradientOp::getWindow() {
  return windowOf(*this, getType(), getWeight().getType());
}

double ConvolutionInputGradientOp::countFlops(int64_t rows) {
  return flopsOf(getOutputGradient(), getWeight(), rows);
}

std::optional<Sharding> ConvolutionInputGradientOp::shard(unsigned position, Split split,
                                                          int64_t ranks) {
  return shardChannels(*this, "_.o,ow.->_.i", position, split, ranks);
}
Terms ConvolutionInputGradientOp::localize(Piece &piece) { return keepOwnGroups(*this, piece); }

LogicalResult ConvolutionWeightGradientOp::verify() {
  return verifyGradient(*this, getInput().getType(), weightTypeOf(*this));
}

Window ConvolutionWeightGradientOp::getWindow() {
  return windowOf(*this, getInput().getType(), weightTypeOf(*this));
}

double ConvolutionWeightGradientOp::countFlops(int64_t rows) {
  return flopsOf(getOutputGradient(), getResult(), rows);
}

std::optional<Sharding> ConvolutionWeightGradientOp::shard(unsigned position, Split split,
                                                           int64_t ranks) {
  return shardChannels(*this, "_.o,_.i->o.w", position, split, ranks);
}
Terms ConvolutionWeightGradientOp::localize(Piece &piece) { return keepOwnGroups(*this, piece); }

} // namespace dtc::train
