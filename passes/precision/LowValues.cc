#include "passes/precision/LowValues.h"

#include "dialects/train/Train.h"
#include "passes/precision/Casts.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {
namespace {

using List = OpLists::List;

/// What a value is. The first two are in fp32, but have no vote on a grey op's type. Where control
/// flow joins two values, the later kind wins, so fp32 is never rounded just to be carried.
enum class Kind : uint8_t { Data, Parameter, Low, Float32 };

class Chooser {
public:
  Chooser(func::FuncOp model, const PrecisionRules &rules)
      : rules(rules), symbols(model->getParentOp()) {
    visit(model.front());
  }

  DenseSet<Value> lowValues() const {
    DenseSet<Value> values;
    for (auto [value, kind] : kinds)
      if (kind == Kind::Low)
        values.insert(value);
    return values;
  }

private:
  void visit(Block &block) {
    for (Operation &op : block.without_terminator()) {
      if (auto loop = dyn_cast<WhileOp>(op))
        visit(loop);
      else if (auto branch = dyn_cast<IfOp>(op))
        visit(branch);
      else
        visitPlain(&op);
    }
  }

  void visit(IfOp branch) {
    for (Region &region : branch->getRegions()) {
      visit(region.front());
      join(branch, branch.getResults(), region.front().getTerminator()->getOperands());
    }
  }

  /// Kinds only rise, so this ends.
  void visit(WhileOp loop) {
    Block &body = loop.getRegion().front();
    join(loop, body.getArguments(), loop.getInits());
    do
      visit(body);
    while (join(loop, body.getArguments(), body.getTerminator()->getOperands().drop_front()));
    join(loop, loop.getResults(), body.getArguments());
  }

  /// Returns whether any of `joined` changed.
  bool join(Operation *control, ValueRange joined, ValueRange sources) {
    bool changed = false;
    for (auto [value, source] : llvm::zip_equal(joined, sources)) {
      Kind kind = std::max(kinds.lookup(value), kinds.lookup(source));
      if (kind == Kind::Low && rules.kept.contains(control))
        kind = Kind::Float32;
      changed |= std::exchange(kinds[value], kind) != kind;
    }
    return changed;
  }

  void visitPlain(Operation *op) {
    const Kind kind = kindOf(op);
    for (const OpResult result : op->getResults())
      if (isa<FloatType>(typeOf(result).getElementType()))
        kinds[result] = kind == Kind::Low && result.getResultNumber() > 0 ? Kind::Float32 : kind;
  }

  Kind kindOf(Operation *op) const {
    if (auto read = dyn_cast<ReadOp>(op))
      return symbols.lookup<StateOp>(read.getSource()) ? Kind::Parameter : Kind::Data;
    // Counters, masks and positions come from data alone, and stay exact.
    const bool onData = llvm::all_of(
        op->getOperands(), [&](Value operand) { return kinds.lookup(operand) == Kind::Data; });
    const Kind exact = onData ? Kind::Data : Kind::Float32;
    // The model's own 16-bit ops stay as they are written.
    if (rules.kept.contains(op) || llvm::any_of(op->getOperands(), isLow))
      return exact;

    const List list = rules.lists.of(op);
    if (list == List::Black || (onData && !op->hasTrait<PrefersLow>()))
      return exact;
    if (list == List::Grey && op->hasTrait<View>())
      return kinds.lookup(op->getOperand(0));
    // Rounding a scalar saves nothing, and the terms of a loss are scalars.
    if (llvm::all_of(op->getOperands(), [](Value operand) { return rankOf(operand) == 0; }))
      return exact;
    if (list == List::White || rules.prefersLow)
      return Kind::Low;
    return list == List::Grey ? lastVote(op) : exact;
  }

  Kind lastVote(Operation *op) const {
    for (const Value operand : llvm::reverse(op->getOperands()))
      if (const Kind kind = kinds.lookup(operand); kind > Kind::Parameter)
        return kind;
    return Kind::Parameter;
  }

  const PrecisionRules &rules;
  SymbolTable symbols;
  /// Whatever is missing, integers included, is data.
  DenseMap<Value, Kind> kinds;
};

} // namespace

DenseSet<Value> chooseLowValues(func::FuncOp model, const PrecisionRules &rules) {
  return Chooser(model, rules).lowValues();
}

} // namespace dtc
