#include "dialects/train/Train.h"

using namespace mlir;

namespace dtc::train {

static LogicalResult inferReduced(std::optional<Location> location, Value input,
                                  ArrayRef<int64_t> axes, SmallVectorImpl<Type> &types) {
  if (failed(verifyRisingAxes(location, axes, rankOf(input))))
    return failure();
  const auto kept = llvm::map_to_vector(otherAxes(axes, rankOf(input)),
                                        [&](int64_t axis) { return shapeOf(input)[axis]; });
  types.push_back(typeOf(input).clone(kept));
  return success();
}

/// Repeats a reduced tensor along the axes that it lost.
static Term restore(Term reduced, Value input, ArrayRef<int64_t> axes) {
  return reduced.broadcast(shapeOf(input), otherAxes(axes, rankOf(input)));
}

LogicalResult ReduceOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                         Adaptor adaptor, SmallVectorImpl<Type> &types) {
  return inferReduced(location, adaptor.getInput(), adaptor.getAxes(), types);
}

Terms ReduceOp::differentiate(Term gradient) {
  if (getKind() == Reduction::Sum)
    return {restore(gradient, getInput(), getAxes())};
  const Term isMaximum =
      equal(gradient.with(getInput()), restore(gradient.with(getResult()), getInput(), getAxes()));
  const Term ties = isMaximum.cast(gradient.element()).sum(getAxes());
  return {select(isMaximum, restore(gradient / ties, getInput(), getAxes()), 0)};
}

std::optional<Sharding> ReduceOp::shard(unsigned position, Split split, int64_t) {
  const std::string kept = lettersOf(otherAxes(getAxes(), rankOf(getInput())));
  std::optional<Sharding> sharding = shardByLetters(*this, "*->" + kept, position, split);
  if (sharding && sharding->pending)
    sharding->pending = getKind();
  return sharding;
}

ReduceOp::Form ReduceOp::getForm() {
  const ArrayRef<int64_t> axes = getAxes();
  const int64_t rank = rankOf(getInput());
  if (axes.empty())
    return Form::Other;
  if (std::ssize(axes) == rank)
    return Form::Total;
  if (axes.front() == rank - 1)
    return Form::WithinLines;
  return axes == ArrayRef(axisRange(0, rank - 1)) ? Form::AcrossLines : Form::Other;
}

Terms ReduceOp::decompose(TermBuilder &term) {
  if (getForm() != Form::Other)
    return {};
  const Term input = term(getInput());
  const ArrayRef<int64_t> axes = getAxes();
  if (axes.empty())
    return {input};

  // Only leading axes: what stays is one long line.
  if (axes.back() == std::ssize(axes) - 1) {
    Shape lines(input.shape().take_front(axes.size()));
    lines.push_back(countElements(shapeOf(getResult())));
    return {input.reshape(lines).reduce(getKind(), axes).reshape(shapeOf(getResult()))};
  }
  // Otherwise one axis at a time, each moved to the end.
  Shape permutation = otherAxes(axes.back(), input.rank());
  permutation.push_back(axes.back());
  return {input.transpose(permutation)
              .reduce(getKind(), input.rank() - 1)
              .reduce(getKind(), axes.drop_back())};
}

LogicalResult MeanOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                       Adaptor adaptor, SmallVectorImpl<Type> &types) {
  return inferReduced(location, adaptor.getInput(), adaptor.getAxes(), types);
}

static Term divideByCount(Term value, MeanOp mean) {
  const ArrayRef<int64_t> whole = shapeOf(mean.getInput());
  const ArrayRef<int64_t> reduced = shapeOf(mean.getResult());
  const int64_t fixedCount = countElements(whole) / countElements(reduced);
  if (hasRows(whole) && !hasRows(reduced))
    return value / (value.builder().rows().cast(value.element()) * static_cast<double>(fixedCount));
  return value / static_cast<double>(fixedCount);
}

Terms MeanOp::decompose(TermBuilder &term) {
  return {divideByCount(term(getInput()).sum(getAxes()), *this)};
}

Terms MeanOp::differentiate(Term gradient) {
  return {restore(divideByCount(gradient, *this), getInput(), getAxes())};
}

} // namespace dtc::train
