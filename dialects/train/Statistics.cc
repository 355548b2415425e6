#include "dialects/train/Train.h"

using namespace mlir;

namespace dtc::train {

LogicalResult BatchNormOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                            Adaptor adaptor, SmallVectorImpl<Type> &types) {
  const RankedTensorType input = typeOf(adaptor.getInput());
  if (input.getRank() < 2)
    return emitOptionalError(location, "the input needs channels and another axis, but is ", input);
  if (!adaptor.getRunning().empty() && adaptor.getRunning().size() != 2)
    return emitOptionalError(location, "'running' takes a mean and a variance");
  const Type f32 = Float32Type::get(input.getContext());
  for (const Value vector : adaptor.getOperands().drop_front())
    if (failed(expectType(location, "a batch norm's weight, bias or statistic", vector,
                          input.getShape().back(), f32)))
      return failure();
  const Type channels = RankedTensorType::get(input.getShape().back(), f32);
  types.append({input, channels, channels});
  return verifyEpsilon(location, adaptor.getEpsilon());
}

void BatchNormOp::enterTraining() { getRunningMutable().clear(); }

/// How many elements each channel has.
static Term countLines(Term x) {
  const auto fixed = static_cast<double>(countElements(x.shape().drop_back()));
  return hasRows(x.shape()) ? x.builder().rows() * fixed : x.builder().scalar(fixed, x.element());
}

static Term degreesOfFreedom(Term count) { return maximum(count - 1, 1); }

Terms BatchNormOp::decompose(TermBuilder &term) {
  const Term x = term(getInput());
  const auto normalize = [&](Term mean, Term variance) {
    const Term scale = term(getWeight()) / sqrt(variance + getEpsilon());
    return (x - mean.acrossLines(x)) * scale.acrossLines(x) + term(getBias()).acrossLines(x);
  };
  const Term count = countLines(x);
  const Term mean = x.sumAcrossLines() / count;
  const Term centered = x - mean.acrossLines(x);
  const Term squares = (centered * centered).sumAcrossLines();
  return {getRunning().empty() ? normalize(mean, squares / count)
                               : normalize(term(getRunning()[0]), term(getRunning()[1])),
          mean, squares / degreesOfFreedom(count)};
}

Terms BatchNormOp::differentiate(Term gradient) {
  TermBuilder &term = gradient.builder();
  const Term x = term(getInput());
  const Term count = countLines(x);
  const bool isGiven = !getRunning().empty();
  const Term mean = term(isGiven ? getRunning()[0] : getMean());
  const Term variance =
      isGiven ? term(getRunning()[1]) : term(getVariance()) * (degreesOfFreedom(count) / count);
  const Term scale = 1 / sqrt(variance + getEpsilon());
  const Term normalized = (x - mean.acrossLines(x)) * scale.acrossLines(x);

  const Term bias = gradient.sumAcrossLines();
  const Term weight = (gradient * normalized).sumAcrossLines();
  const Term projected = isGiven ? gradient
                                 : gradient - (bias / count).acrossLines(x) -
                                       normalized * (weight / count).acrossLines(x);
  return {projected * (scale * term(getWeight())).acrossLines(x), weight, bias};
}

std::optional<Sharding> BatchNormOp::shard(unsigned position, Split split, int64_t) {
  const std::string whole = std::string(rankOf(getInput()) - 1, '_') + "c";
  return shardByLetters(*this, whole + ",c,c,c,c->" + whole + ",c,c", position, split);
}

LogicalResult TrackOp::verify() {
  if (!(getDecay() >= 0 && getDecay() <= 1))
    return emitOpError() << "needs a decay from 0 to 1, not " << getDecay();
  if (isa<WhileOp, IfOp>((*this)->getParentOp()))
    return emitOpError("cannot stand in a loop or branch");
  return success();
}

LogicalResult TrackOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto state = symbols.lookupNearestSymbolFrom<StateOp>(*this, getStatisticAttr());
  if (!state || state.getRole() != Role::Statistic)
    return emitOpError() << "moves " << getStatisticAttr() << ", which is not a statistic";
  if (state.getType() != getTerm().getType())
    return emitOpError() << "adds " << getTerm().getType() << " to " << getStatisticAttr()
                         << ", which is " << state.getType();
  return success();
}

} // namespace dtc::train
