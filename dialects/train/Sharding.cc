#include "dialects/train/Train.h"

using namespace mlir;

namespace dtc::train {

Value tensorAt(Operation *op, unsigned position) {
  const unsigned operands = op->getNumOperands();
  return position < operands ? op->getOperand(position) : op->getResult(position - operands);
}

static bool splitsAlike(Operation *op) {
  return op->hasTrait<Pointwise>() || op->hasTrait<SplitsAlike>();
}

bool hasShardingRule(Operation *op) { return splitsAlike(op) || isa<Shardable>(op); }

std::optional<Sharding> shardingOf(Operation *op, unsigned position, Split split, int64_t ranks) {
  if (auto shardable = dyn_cast<Shardable>(op))
    return shardable.shard(position, split, ranks);
  if (!splitsAlike(op))
    return std::nullopt;
  Sharding sharding;
  for (const unsigned other : llvm::seq(op->getNumOperands() + op->getNumResults()))
    sharding.splits.push_back(rankOf(tensorAt(op, other)) > 0 ? std::optional(split)
                                                              : std::nullopt);
  return sharding;
}

// Digits, which no matmul's equation uses.
std::string lettersOf(ArrayRef<int64_t> dimensions) {
  std::string letters;
  for (const int64_t dimension : dimensions)
    letters += static_cast<char>('0' + dimension);
  return letters;
}

static std::string spellOut(StringRef part, int64_t rank) {
  if (!part.consume_front("*"))
    return part.str();
  return lettersOf(axisRange(0, rank - std::ssize(part))) + part.str();
}

std::optional<Sharding> shardByLetters(Operation *op, StringRef equation, unsigned position,
                                       Split split) {
  const auto [operands, results] = equation.split("->");
  SmallVector<StringRef> parts;
  operands.split(parts, ',');
  parts.truncate(op->getNumOperands());
  results.split(parts, ',');

  Sharding sharding;
  SmallVector<std::string> letters;
  for (auto [index, part] : llvm::enumerate(parts)) {
    if (part.consume_front("+"))
      sharding.addend = index;
    letters.push_back(spellOut(part, rankOf(tensorAt(op, index))));
  }
  const char letter = letters[position][split.dimension];
  if (letter == '_')
    return std::nullopt;
  for (const std::string &tensor : letters) {
    const size_t dimension = tensor.find(letter);
    sharding.splits.push_back(
        dimension == std::string::npos
            ? std::nullopt
            : std::optional(Split{static_cast<int64_t>(dimension), split.groups}));
  }
  if (!sharding.splits[op->getNumOperands()])
    sharding.pending = Reduction::Sum;
  return sharding;
}

Term Piece::indices() const {
  const Term first = begin();
  const Shape grid{split.groups, length()};
  const double groupLength = static_cast<double>(size) / static_cast<double>(split.groups);
  const Term within = first.builder().iota(grid, 1) + first;
  const Term index = first.builder().iota(grid, 0) * groupLength + within;
  return select(within < groupLength, index, static_cast<double>(size))
      .reshape(split.groups * length());
}

} // namespace dtc::train
