// The step's loss is the mean of the micro-batches' losses, by their weights. If each loss is a sum
// over rows divided by its own weight, the weights cancel, and the cut does not matter. This
// follows sums and such quotients through linear ops, and takes anything else to couple the rows.

#include "compiler/RowCoupling.h"

#include "dialects/train/Train.h"

#include "llvm/ADT/TypeSwitch.h"

#include <format>

using namespace mlir;
using namespace dtc::train;

namespace dtc::compiler {
namespace {

/// How a value depends on the rows of its micro-batch.
struct Dependence {
  enum class Kind : uint8_t {
    /// Each of its rows on the same row of the inputs or, if it has no rows, not at all.
    Separate,
    /// It is a sum of one term for each row.
    Sum,
    /// It is such a sum, divided by `measure`.
    Mean,
  };

  Kind kind = Kind::Separate;
  /// Names a sum, up to a constant factor: a Sum's own, or a Mean's divisor. Null stands for the
  /// count of rows, labels for the count of those that are not ignored, and others for themselves.
  Value measure;
  /// The op that first combined the rows.
  Operation *source = nullptr;
};

using enum Dependence::Kind;

/// The labels, if the op counts those that are not ignored, as cross-entropy does.
Value labelsCountedBy(ReduceOp sum) {
  auto cast = sum.getInput().getDefiningOp<CastOp>();
  auto test = cast ? cast.getInput().getDefiningOp<CompareOp>() : CompareOp();
  if (!test || test.getPredicate() != Predicate::NotEqual || rankOf(sum) > 0)
    return {};
  const auto ignored = dyn_cast_or_null<IntegerAttr>(splatOf(test.getRhs()));
  return ignored && ignored.getInt() == kIgnoredLabel ? test.getLhs() : Value();
}

/// Whether row r of each result comes from row r of the operands alone.
bool keepsRowsApart(Operation *op) {
  return TypeSwitch<Operation *, bool>(op)
      .Case<ReadOp, ConcatOp, ReduceOp, MeanOp, MatmulOp, LinearOp, EmbeddingOp, AttentionOp,
            RotaryOp, DropoutOp, Windowed>([](auto) { return true; })
      .Case([](IotaOp iota) { return iota.getAxis() != 0; })
      .Case<SoftmaxOp, LayerNormOp, RmsNormOp, GatherOp>(
          [](auto alongLines) { return rankOf(alongLines->getOperand(0)) > 1; })
      .Default(
          [](Operation *other) { return other->hasTrait<Pointwise>() || other->hasTrait<View>(); });
}

bool anyHasRows(ValueRange values) {
  return llvm::any_of(values, [](Value value) { return hasRows(shapeOf(value)); });
}

class RowAnalysis {
public:
  std::optional<RowCoupling> run(func::FuncOp model) {
    Operation *culprit = nullptr;
    model.front().walk([&](Operation *op) {
      if (isa<func::ReturnOp>(op) || visit(op))
        return WalkResult::advance();
      culprit = op;
      return WalkResult::interrupt();
    });
    return culprit ? explain(culprit) : checkLoss(model.front().back().getOperands());
  }

private:
  Dependence of(Value value) const { return dependences.lookup(value); }

  const Dependence *firstCombined(Operation *op) const {
    for (const Value operand : op->getOperands())
      if (const auto found = dependences.find(operand); found != dependences.end())
        return &found->second;
    return nullptr;
  }

  /// False if the op couples the rows.
  bool visit(Operation *op) {
    const bool usesCombined = firstCombined(op) != nullptr;
    if (isa<TrackOp>(op))
      return false;
    if (isa<WhileOp, IfOp, YieldOp>(op))
      return !usesCombined;
    if (anyHasRows(op->getResults()))
      return !usesCombined && keepsRowsApart(op);
    const bool combines = anyHasRows(op->getOperands()) || isa<RowsOp>(op);
    if (!usesCombined && !combines)
      return true;
    const std::optional<Dependence> result = usesCombined ? followLinear(op) : combineRows(op);
    if (result)
      dependences[op->getResult(0)] = *result;
    return result.has_value();
  }

  static std::optional<Dependence> combineRows(Operation *op) {
    if (isa<RowsOp, MeanOp>(op))
      return Dependence{isa<RowsOp>(op) ? Sum : Mean, {}, op};
    if (auto loss = dyn_cast<CrossEntropyOp>(op); loss && rankOf(loss.getLogits()) > 1)
      return Dependence{Mean, loss.getLabels(), op};
    auto sum = dyn_cast<ReduceOp>(op);
    if (!sum || sum.getKind() != Reduction::Sum)
      return std::nullopt;
    const Value labels = labelsCountedBy(sum);
    return Dependence{Sum, labels ? labels : sum.getResult(), op};
  }

  std::optional<Dependence> followLinear(Operation *op) const {
    const Dependence lhs = of(op->getOperand(0));
    const Dependence rhs = op->getNumOperands() > 1 ? of(op->getOperand(1)) : Dependence();
    const Dependence &combined = lhs.kind != Separate ? lhs : rhs;
    const bool hasConstant = lhs.kind == Separate || rhs.kind == Separate;
    // A new sum is no multiple of an earlier one.
    Dependence mixed = combined;
    if (mixed.kind == Sum)
      mixed.measure = op->getResult(0);

    auto reduce = dyn_cast<ReduceOp>(op);
    if (op->hasTrait<View>() && rankOf(op->getOperand(0)) == 0)
      return combined;
    if (op->hasTrait<View>() || isa<NegOp, MeanOp>(op) ||
        (reduce && reduce.getKind() == Reduction::Sum))
      return mixed;
    if ((isa<MulOp>(op) && hasConstant) || (isa<DivOp>(op) && rhs.kind == Separate))
      return splatOf(op->getOperand(lhs.kind == Separate ? 0 : 1)) ? combined : mixed;
    if (isa<DivOp>(op) && lhs.kind == Sum && rhs.kind == Sum)
      return Dependence{Mean, rhs.measure, lhs.source};
    // The weights' shares add up to one, so a constant is a mean by any measure.
    const bool areAlike = lhs.kind == rhs.kind && (lhs.kind == Sum || lhs.measure == rhs.measure);
    if (isa<AddOp, SubOp>(op) && (areAlike || (hasConstant && combined.kind == Mean)))
      return mixed;
    return std::nullopt;
  }

  RowCoupling explain(Operation *culprit) const {
    const Dependence *combined = firstCombined(culprit);
    const std::string name =
        (combined ? combined->source : culprit)->getName().getStringRef().str();
    if (!combined)
      return {culprit->getLoc(), name + " looks across the rows"};
    Operation *user = isa<YieldOp>(culprit) ? culprit->getParentOp() : culprit;
    return {combined->source->getLoc(), std::format("{} combines the rows, and {} uses that", name,
                                                    user->getName().getStringRef().str())};
  }

  std::optional<RowCoupling> checkLoss(ValueRange results) const {
    const Dependence loss = of(results.front());
    const Dependence weight = results.size() > 1 ? of(results.back()) : Dependence{.kind = Sum};
    if (loss.kind == Separate ||
        (loss.kind == Mean && weight.kind == Sum && loss.measure == weight.measure))
      return std::nullopt;
    if (isa<CrossEntropyOp>(loss.source) && results.size() == 1)
      return RowCoupling{loss.source->getLoc(),
                         "train.cross_entropy leaves out labels of -100, and the model does not "
                         "return the count of the others as its weight"};
    return RowCoupling{loss.source->getLoc(),
                       "the loss is not a mean over what the model's weight counts"};
  }

  /// Lacks the values that are Separate.
  DenseMap<Value, Dependence> dependences;
};

} // namespace

std::optional<RowCoupling> findRowCoupling(func::FuncOp model) { return RowAnalysis().run(model); }

} // namespace dtc::compiler
