#include "passes/partition/ParameterSplits.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

StateOp parameterOf(StateOp state, const SymbolTable &symbols) {
  const std::optional<StringRef> like = state.getLike();
  return like ? symbols.lookup<StateOp>(*like) : state;
}

namespace {

/// A dry run of the partitioner, in which a parameter takes the first split that is asked of it.
class Inference {
public:
  Inference(SymbolTable &symbols, int64_t ranks) : symbols(symbols), ranks(ranks) {
    for (StateOp state : cast<ModuleOp>(symbols.getOp()).getOps<StateOp>()) {
      if (const std::optional<int64_t> dimension = state.getSplit()) {
        parameters[state] = Split{*dimension, state.getGroups().value_or(1)};
        annotated = true;
      } else if (state.getUnsplit()) {
        parameters[state] = std::nullopt;
      }
    }
  }

  ParameterSplits run() && {
    if (auto eval = symbols.lookup<func::FuncOp>(kEvalFunction))
      for (RunOp run : eval.getOps<RunOp>())
        symbols.lookup(run.getFragment())->walk([&](Operation *op) { visit(op); });
    return std::move(parameters);
  }

private:
  StateOp parameterReadBy(Operation *op) const {
    auto read = dyn_cast<ReadOp>(op);
    auto state = read ? symbols.lookup<StateOp>(read.getSource()) : StateOp();
    return state ? parameterOf(state, symbols) : StateOp();
  }

  void visit(Operation *op) {
    if (const StateOp parameter = parameterReadBy(op)) {
      splits[op->getResult(0)] = parameters.lookup(parameter);
      return;
    }
    for (OpOperand &operand : op->getOpOperands())
      if (const std::optional<Split> split = splits.lookup(operand.get()))
        if (const auto sharding = shardingOf(op, operand.getOperandNumber(), *split, ranks)) {
          demandOperands(op, *sharding);
          return record(op, *sharding);
        }
    if (const auto sharding = annotated ? std::nullopt : firstSplitAt(op))
      if (demandOperands(op, *sharding))
        record(op, *sharding);
  }

  /// Megatron's choices: a token table by rows, and a product by columns.
  std::optional<Sharding> firstSplitAt(Operation *op) const {
    if (!isa<EmbeddingOp, Costly>(op) || !hasRows(shapeOf(op->getResult(0))))
      return std::nullopt;
    const bool isProduct = isa<Costly>(op);
    const unsigned position = isProduct ? op->getNumOperands() : 0;
    const ArrayRef<int64_t> shape = shapeOf(tensorAt(op, position));
    const int64_t dimension = isProduct ? std::ssize(shape) - 1 : 0;
    return shape[dimension] >= ranks ? shardingOf(op, position, {dimension}, ranks) : std::nullopt;
  }

  void record(Operation *op, const Sharding &sharding) {
    for (auto [result, split] :
         llvm::zip(op->getResults(), ArrayRef(sharding.splits).take_back(op->getNumResults())))
      splits[result] = split;
  }

  /// Returns whether a parameter took its split from this.
  bool demandOperands(Operation *op, const Sharding &sharding) {
    bool decided = false;
    for (auto [operand, split] : llvm::zip(op->getOperands(), sharding.splits))
      decided |= split && !splits.lookup(operand) && demand(operand, *split);
    return decided;
  }

  /// Looks for a parameter behind views and casts.
  bool demand(Value value, Split split) {
    for (Operation *op = value.getDefiningOp(); op; op = op->getOperand(0).getDefiningOp()) {
      if (const StateOp parameter = parameterReadBy(op)) {
        const auto [entry, isNew] = parameters.try_emplace(parameter, split);
        splits[op->getResult(0)] = entry->second;
        return isNew;
      }
      const auto sharding =
          op->getNumOperands() == 1 ? shardingOf(op, 1, split, ranks) : std::nullopt;
      if (!sharding || !sharding->splits.front())
        break;
      split = *sharding->splits.front();
    }
    return false;
  }

  SymbolTable &symbols;
  int64_t ranks;
  bool annotated = false;
  ParameterSplits parameters;
  DenseMap<Value, std::optional<Split>> splits;
};

} // namespace

ParameterSplits findParameterSplits(SymbolTable &symbols, int64_t ranks) {
  return Inference(symbols, ranks).run();
}

} // namespace dtc
