// Attention and rotary positions, on [batch, positions, heads, head size].

#include "dialects/train/Train.h"
#include "runtime/format/Random.h"

#include <cmath>

using namespace mlir;

namespace dtc::train {

namespace {
enum Axis : uint8_t { kBatch, kPositions, kHeads, kHeadSize, kAxisCount };
} // namespace

static LogicalResult verifyHeads(std::optional<Location> location, StringRef what, Value value) {
  if (rankOf(value) == kAxisCount)
    return success();
  return emitOptionalError(location, what, " must be [batch, positions, heads, head size], but is ",
                           value.getType());
}

static LogicalResult verifyMask(std::optional<Location> location, Value mask,
                                ArrayRef<int64_t> widest) {
  Shape weights(widest);
  for (auto [given, size] : llvm::zip(shapeOf(mask), MutableArrayRef(weights).drop_back()))
    if (given == 1)
      size = 1;
  return expectType(location, "the mask, of [batch or 1, heads or 1, queries or 1, keys],", mask,
                    weights, Float32Type::get(mask.getContext()));
}

template <typename Adaptor>
static LogicalResult verifyAttention(std::optional<Location> location, Adaptor &op) {
  if (failed(verifyHeads(location, "the query", op.getQuery())) ||
      failed(verifyHeads(location, "the key", op.getKey())))
    return failure();
  const ArrayRef<int64_t> query = shapeOf(op.getQuery());
  Shape key(shapeOf(op.getKey()));
  key[kBatch] = query[kBatch];
  key[kHeadSize] = query[kHeadSize];
  if (op.getCausal())
    key[kPositions] = query[kPositions];
  const Type element = typeOf(op.getQuery()).getElementType();
  if (failed(expectType(location, "the key", op.getKey(), key, element)) ||
      failed(expectType(location, "the value", op.getValue(), key, element)))
    return failure();
  if (query[kHeads] % key[kHeads] != 0)
    return emitOptionalError(location, key[kHeads], " key/value heads do not divide ",
                             query[kHeads], " query heads");
  if (op.getMask() &&
      failed(verifyMask(location, op.getMask(),
                        {query[kBatch], query[kHeads], query[kPositions], key[kPositions]})))
    return failure();
  if (!std::isfinite(op.getScale()))
    return emitOptionalError(location, "the scale must be finite");
  return verifyDropoutRate(location, op.getRate());
}

static Shape logSumExpShape(Value query) {
  const ArrayRef<int64_t> shape = shapeOf(query);
  return {shape[kBatch], shape[kHeads], shape[kPositions]};
}

LogicalResult AttentionOp::inferReturnTypes(MLIRContext *context, std::optional<Location> location,
                                            Adaptor adaptor, SmallVectorImpl<Type> &types) {
  if (failed(verifyAttention(location, adaptor)))
    return failure();
  const RankedTensorType query = typeOf(adaptor.getQuery());
  types.push_back(query);
  types.push_back(query.clone(logSumExpShape(adaptor.getQuery()), Float32Type::get(context)));
  return success();
}

double AttentionOp::countFlops(int64_t rows) {
  return (getCausal() ? 2 : 4) * static_cast<double>(countElements(shapeOf(getQuery()), rows)) *
         static_cast<double>(shapeOf(getKey())[kPositions]);
}

Terms AttentionOp::differentiate(Term gradient) {
  auto backward = gradient.builder().create<AttentionGradientOp>(
      getQuery(), getKey(), getValue(), getOutput(), getLogSumExp(), Value(gradient), getMask(),
      getScale(), getCausal(), getRate(), getRandomKey());
  return llvm::map_to_vector<3>(backward.getResults(),
                                [&](Value result) { return gradient.with(result); });
}

LogicalResult AttentionGradientOp::inferReturnTypes(MLIRContext *context,
                                                    std::optional<Location> location,
                                                    Adaptor adaptor, SmallVectorImpl<Type> &types) {
  if (failed(verifyAttention(location, adaptor)) ||
      failed(expectType(location, "log_sum_exp", adaptor.getLogSumExp(),
                        logSumExpShape(adaptor.getQuery()), Float32Type::get(context))) ||
      failed(inferSameType(
          location, {adaptor.getQuery(), adaptor.getOutput(), adaptor.getOutputGradient()}, types)))
    return failure();
  types.append({adaptor.getKey().getType(), adaptor.getValue().getType()});
  return success();
}

/// Heads alone split, and evenly, so that each query head keeps its key and value.
template <typename Op>
static std::optional<Sharding> shardHeads(Op op, std::string operands, StringRef results,
                                          unsigned position, Split split, int64_t ranks) {
  if (split.groups != 1 || shapeOf(op.getKey())[kHeads] % ranks != 0)
    return std::nullopt;
  if (op.getMask())
    operands += shapeOf(op.getMask())[1] > 1 ? ",_h__" : ",____";
  return shardByLetters(op, operands + ",->" + results.str(), position, split);
}

/// A key that is greater by n times kGolden draws the numbers of n lines further on.
template <typename Op>
static Terms drawForOwnHeads(Op op, const Piece &piece) {
  if (!op.getRandomKey())
    return {};
  const Term skipped = piece.begin() * static_cast<double>(shapeOf(op.getQuery())[kPositions]);
  const Term golden = skipped.builder().integers(static_cast<int64_t>(random::kGolden)).at(0);
  op.getRandomKeyMutable().assign(skipped.with(op.getRandomKey()) + skipped * golden);
  op.setAllHeads(piece.size);
  return {};
}

std::optional<Sharding> AttentionOp::shard(unsigned position, Split split, int64_t ranks) {
  return shardHeads(*this, "__h_,__h_,__h_", "__h_,_h_", position, split, ranks);
}
Terms AttentionOp::localize(Piece &piece) { return drawForOwnHeads(*this, piece); }

std::optional<Sharding> AttentionGradientOp::shard(unsigned position, Split split, int64_t ranks) {
  return shardHeads(*this, "__h_,__h_,__h_,__h_,_h_,__h_", "__h_,__h_,__h_", position, split,
                    ranks);
}
Terms AttentionGradientOp::localize(Piece &piece) { return drawForOwnHeads(*this, piece); }

static SmallVector<float> frequenciesOf(RotaryOp::Adaptor rotary) {
  SmallVector<float> frequencies;
  if (const ArrayAttr given = rotary.getFrequenciesAttr()) {
    for (const FloatAttr frequency : given.getAsRange<FloatAttr>())
      frequencies.push_back(static_cast<float>(frequency.getValueAsDouble()));
    return frequencies;
  }
  const double base = rotary.getBaseAttr().getValueAsDouble();
  const int64_t pairs = shapeOf(rotary.getInput())[kHeadSize] / 2;
  for (const int64_t pair : llvm::seq(pairs))
    frequencies.push_back(static_cast<float>(
        1 / std::pow(base, static_cast<double>(pair) / static_cast<double>(pairs))));
  return frequencies;
}

static LogicalResult verifyFrequencies(std::optional<Location> location, RotaryOp::Adaptor rotary) {
  const std::optional<double> base = rotary.getBase();
  if (base.has_value() == rotary.getFrequencies().has_value())
    return emitOptionalError(location, "give either a base or frequencies");
  if (base && (!std::isfinite(*base) || *base <= 0))
    return emitOptionalError(location, "the base must be positive, but is ", *base);
  const SmallVector<float> frequencies = frequenciesOf(rotary);
  const int64_t pairs = shapeOf(rotary.getInput())[kHeadSize] / 2;
  if (std::ssize(frequencies) != pairs)
    return emitOptionalError(location, "a head has ", pairs, " pairs, but there are ",
                             frequencies.size(), " frequencies");
  if (!llvm::all_of(frequencies, [](float frequency) { return std::isfinite(frequency); }))
    return emitOptionalError(location, "the frequencies must be finite in fp32");
  return success();
}

LogicalResult RotaryOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                         Adaptor adaptor, SmallVectorImpl<Type> &types) {
  if (failed(verifyHeads(location, "the input", adaptor.getInput())))
    return failure();
  constexpr int64_t kMaxHeadSize = 1 << 16;
  if (const int64_t size = shapeOf(adaptor.getInput())[kHeadSize];
      size % 2 != 0 || size > kMaxHeadSize)
    return emitOptionalError(location, "the head size must be even and at most ", kMaxHeadSize,
                             ", but is ", size);
  if (failed(verifyFrequencies(location, adaptor)))
    return failure();
  return inferSameType(location, adaptor.getOperands(), types);
}

/// [positions, head size / 2]. It depends on no operand, so all layers share one after CSE.
static Term rotaryAngles(TermBuilder &term, RotaryOp rotary) {
  const ArrayRef<int64_t> shape = shapeOf(rotary.getInput());
  const int64_t pairs = shape[kHeadSize] / 2;
  const SmallVector<float> frequencies = frequenciesOf(rotary);
  const Term positions = term.iota({shape[kPositions], pairs}, 0).cast(term.getF32Type());
  const auto line = DenseElementsAttr::get(positions.type().clone(pairs), ArrayRef(frequencies));
  return positions * term.make<ConstantOp>(line).acrossLines(positions);
}

Terms RotaryOp::decompose(TermBuilder &term) {
  const Term angles = rotaryAngles(term, *this);
  const Term cosines = angles.apply<CosOp>();
  const Term sines = getInverse() ? -angles.apply<SinOp>() : angles.apply<SinOp>();

  const Term input = term(getInput());
  const int64_t pairs = angles.shape().back();
  const Term x = input.slice(kHeadSize, 0, pairs);
  const Term y = input.slice(kHeadSize, pairs, 2 * pairs);
  const Term cos = cosines.cast(x.element()).broadcast(x.shape(), {kPositions, kHeadSize});
  const Term sin = sines.cast(x.element()).broadcast(x.shape(), {kPositions, kHeadSize});
  return {concat({x * cos - y * sin, y * cos + x * sin}, kHeadSize)};
}

Terms RotaryOp::differentiate(Term gradient) {
  return {gradient.builder().make<RotaryOp>(Value(gradient), getBaseAttr(), getFrequenciesAttr(),
                                            !getInverse())};
}

std::optional<Sharding> RotaryOp::shard(unsigned position, Split split, int64_t) {
  return shardByLetters(*this, "b_h_->b_h_", position, split);
}

} // namespace dtc::train
