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
      getQuery(), getKey(), getValue(), getOutput(), getLogSumExp(), Value(gradient), getScale(),
      getCausal(), getRate(), getRandomKey());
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
static std::optional<Sharding> shardHeads(Op op, StringRef equation, unsigned position, Split split,
                                          int64_t ranks) {
  if (split.groups != 1 || shapeOf(op.getKey())[kHeads] % ranks != 0)
    return std::nullopt;
  return shardByLetters(op, equation, position, split);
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
  return shardHeads(*this, "__h_,__h_,__h_,->__h_,_h_", position, split, ranks);
}
Terms AttentionOp::localize(Piece &piece) { return drawForOwnHeads(*this, piece); }

std::optional<Sharding> AttentionGradientOp::shard(unsigned position, Split split, int64_t ranks) {
  return shardHeads(*this, "__h_,__h_,__h_,__h_,_h_,__h_,->__h_,__h_,__h_", position, split, ranks);
}
Terms AttentionGradientOp::localize(Piece &piece) { return drawForOwnHeads(*this, piece); }

LogicalResult RotaryOp::inferReturnTypes(MLIRContext *, std::optional<Location> location,
                                         Adaptor adaptor, SmallVectorImpl<Type> &types) {
  if (failed(verifyHeads(location, "the input", adaptor.getInput())))
    return failure();
  constexpr int64_t kMaxHeadSize = 1 << 16;
  if (const int64_t size = shapeOf(adaptor.getInput())[kHeadSize];
      size % 2 != 0 || size > kMaxHeadSize)
    return emitOptionalError(location, "the head size must be even and at most ", kMaxHeadSize,
                             ", but is ", size);
  if (!std::isfinite(adaptor.getBase()) || adaptor.getBase() <= 0)
    return emitOptionalError(location, "the base must be positive, but is ", adaptor.getBase());
  return inferSameType(location, adaptor.getOperands(), types);
}

/// [positions, head size / 2]. It depends on no operand, so all layers share one after CSE.
static Term rotaryAngles(TermBuilder &term, RotaryOp rotary) {
  const ArrayRef<int64_t> shape = shapeOf(rotary.getInput());
  const int64_t pairs = shape[kHeadSize] / 2;
  SmallVector<float> frequencies;
  for (const int64_t pair : llvm::seq(pairs))
    frequencies.push_back(static_cast<float>(
        1 / std::pow(rotary.getBase(), static_cast<double>(pair) / static_cast<double>(pairs))));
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
  return {gradient.builder().make<RotaryOp>(Value(gradient), getBase(), !getInverse())};
}

std::optional<Sharding> RotaryOp::shard(unsigned position, Split split, int64_t) {
  return shardByLetters(*this, "b_h_->b_h_", position, split);
}

} // namespace dtc::train
