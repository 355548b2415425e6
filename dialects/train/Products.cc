// Matrix products and linear layers.

#include "dialects/train/Einsum.h"
#include "dialects/train/Train.h"

using namespace mlir;

namespace dtc::train {

static Term multiply(const Einsum &einsum, Term lhs, Value rhs, Value addend = {}) {
  return lhs.builder().make<MatmulOp>(StringRef(einsum.str()), Value(lhs), rhs, addend);
}

LogicalResult MatmulOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                         Adaptor adaptor, SmallVectorImpl<Type> &types) {
  const auto einsum = Einsum::parse(adaptor.getEquation());
  if (!einsum)
    return emitOptionalError(location, "'", adaptor.getEquation(),
                             "' is not an equation such as 'mk,kn->mn', with each letter at most "
                             "once in each part and in at least two parts");
  const RankedTensorType lhs = typeOf(adaptor.getLhs());
  const RankedTensorType rhs = typeOf(adaptor.getRhs());
  if (std::ssize(einsum->lhs) != lhs.getRank() || std::ssize(einsum->rhs) != rhs.getRank())
    return emitOptionalError(location, "'", adaptor.getEquation(), "' needs a letter for each ",
                             "axis of ", lhs, " and ", rhs);

  llvm::SmallDenseMap<int, int64_t> sizes;
  for (auto [letter, size] : llvm::zip(einsum->lhs, lhs.getShape()))
    sizes[letter] = size;
  for (auto [letter, size] : llvm::zip(einsum->rhs, rhs.getShape()))
    sizes.try_emplace(letter, size);
  const auto shapeFor = [&](StringRef letters) {
    return llvm::map_to_vector(letters, [&](char letter) { return sizes[letter]; });
  };
  const Type element = lhs.getElementType();
  if (failed(expectType(location, "the second operand", adaptor.getRhs(), shapeFor(einsum->rhs),
                        element)))
    return failure();
  if (hasRows(lhs.getShape()) && hasRows(rhs.getShape()) && einsum->lhs[0] != einsum->rhs[0])
    return emitOptionalError(location, "both '?' axes must have the same letter");

  const auto shape = shapeFor(einsum->result);
  types.push_back(lhs.clone(shape));
  if (const Value addend = adaptor.getAddend())
    return expectType(location, "the addend", addend, shape, element);
  return success();
}

double MatmulOp::countFlops(int64_t rows) {
  const Einsum einsum = *Einsum::parse(getEquation());
  auto products = static_cast<double>(countElements(shapeOf(getResult()), rows));
  for (auto [letter, size] : llvm::zip(einsum.lhs, shapeOf(getLhs())))
    if (!einsum.result.contains(letter))
      products *= static_cast<double>(countElements(size, rows));
  return 2 * products;
}

Terms MatmulOp::differentiate(Term gradient) {
  const Einsum einsum = *Einsum::parse(getEquation());
  return {multiply(einsum.lhsGradient(), gradient, getRhs()),
          multiply(einsum.rhsGradient(), gradient, getLhs()), getAddend() ? gradient : Term()};
}

std::optional<Sharding> MatmulOp::shard(unsigned position, Split split, int64_t) {
  const Einsum einsum = *Einsum::parse(getEquation());
  const std::string equation =
      (einsum.lhs + "," + einsum.rhs + ",+" + einsum.result + "->" + einsum.result).str();
  return shardByLetters(*this, equation, position, split);
}

LogicalResult LinearOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                         Adaptor adaptor, SmallVectorImpl<Type> &types) {
  const RankedTensorType input = typeOf(adaptor.getInput());
  const RankedTensorType weight = typeOf(adaptor.getWeight());
  if (weight.getRank() != 2 || !weight.hasStaticShape())
    return emitOptionalError(location, "the weight must have two fixed axes, but is ", weight);
  const int64_t inputs = weight.getDimSize(adaptor.getInOut() ? 0 : 1);
  const int64_t outputs = weight.getDimSize(adaptor.getInOut() ? 1 : 0);

  Shape shape(input.getShape().drop_back(input.getRank() > 0 ? 1 : 0));
  shape.push_back(inputs);
  if (failed(expectType(location, "the input of this weight", adaptor.getInput(), shape,
                        weight.getElementType())))
    return failure();
  shape.back() = outputs;
  types.push_back(input.clone(shape));
  if (const Value bias = adaptor.getBias())
    return expectType(location, "the bias", bias, outputs, input.getElementType());
  return success();
}

double LinearOp::countFlops(int64_t rows) {
  return 2 * static_cast<double>(countElements(shapeOf(getResult()), rows)) *
         static_cast<double>(shapeOf(getInput()).back());
}

static std::string equationOf(LinearOp linear) {
  const std::string leading = StringRef("bcdefgh").take_front(rankOf(linear.getInput()) - 1).str();
  return leading + (linear.getInOut() ? "i,io->" : "i,oi->") + leading + "o";
}

Terms LinearOp::decompose(TermBuilder &term) {
  const std::string equation = equationOf(*this);
  const Term bias = getBias() ? term(getBias()).acrossLines(term(getResult())) : Term();
  return {multiply(*Einsum::parse(equation), term(getInput()), getWeight(), bias)};
}

Terms LinearOp::differentiate(Term gradient) {
  const std::string equation = equationOf(*this);
  const Einsum einsum = *Einsum::parse(equation);
  // First, so that it can fuse with whatever made the gradient.
  const Term bias = getBias() ? gradient.sumAcrossLines() : Term();
  const Term weight = multiply(einsum.rhsGradient(), gradient, getInput());
  return {multiply(einsum.lhsGradient(), gradient, getWeight()), weight, bias};
}

std::optional<Sharding> LinearOp::shard(unsigned position, Split split, int64_t) {
  return shardByLetters(*this, getInOut() ? "*i,io,+o->*o" : "*i,oi,+o->*o", position, split);
}

} // namespace dtc::train
