#include "passes/pipeline/Balance.h"
#include "passes/pipeline/Schedule.h"
#include "passes/pipeline/Stages.h"
#include "passes/pipeline/Units.h"
#include "passes/support/Functions.h"
#include "passes/support/OpFacts.h"

using namespace mlir;
using namespace dtc::train;
using namespace dtc::pipeline;

namespace dtc {

#define GEN_PASS_DEF_ASSIGNSTAGESPASS
#include "passes/pipeline/Stages.h.inc"

namespace {

/// Forward, and then twice as much for the gradients.
constexpr double kTrainingCost = 3;

/// The ops that depend on a parameter that is not frozen.
DenseSet<Operation *> findTrainedOps(func::FuncOp model) {
  const SymbolTable symbols(model->getParentOp());
  DenseSet<Operation *> trained;
  model.walk([&](Operation *op) {
    auto read = dyn_cast<ReadOp>(op);
    auto state = read ? symbols.lookup<StateOp>(read.getSource()) : StateOp();
    if ((state && state.getRole() == Role::Parameter) ||
        llvm::any_of(op->getOperands(),
                     [&](Value operand) { return trained.contains(operand.getDefiningOp()); }))
      trained.insert(model.front().findAncestorOpInBlock(*op));
  });
  return trained;
}

/// Returns each op's part.
UnitMap balanceUnits(func::FuncOp model, Units units, int64_t parts) {
  const DenseSet<Operation *> trained = findTrainedOps(model);
  std::vector<double> costs(units.count);
  for (const auto &[op, unit] : units.unitOf)
    costs[unit] += costOf(op, /*rows=*/1) * (trained.contains(op) ? kTrainingCost : 1);
  const std::vector<int64_t> partOfUnit = balance(costs, parts);
  for (auto &[op, unit] : units.unitOf)
    unit = partOfUnit[unit];
  return std::move(units.unitOf);
}

Value handOff(Value value, int64_t from, int64_t to, Operation *user) {
  return OpBuilder(user).create<HandoffOp>(value.getLoc(), value, from, to);
}

/// Says which part computes a value that leaves the model.
void pin(OpOperand &use, int64_t part) { use.set(handOff(use.get(), part, part, use.getOwner())); }

/// A value that skips parts goes straight to each one that uses it.
void insertHandoffs(const UnitMap &partOf) {
  DenseMap<std::pair<Value, int64_t>, Value> handoffs;
  for (const auto &[op, part] : partOf) {
    op->walk([&](Operation *user) {
      for (OpOperand &operand : user->getOpOperands()) {
        const auto *source = partOf.find(operand.get().getDefiningOp());
        if (source == partOf.end() || source->second == part)
          continue;
        Value &handoff = handoffs[{operand.get(), part}];
        if (!handoff)
          handoff = handOff(operand.get(), source->second, part, op);
        operand.set(handoff);
      }
    });
  }
}

struct AssignStages : impl::AssignStagesPassBase<AssignStages> {
  using Base::Base;

  void runOnOperation() override {
    auto model = findFunction(getOperation(), kModelFunction);
    if (failed(model) || failed(checkOptions()) || (stages > 1 && failed(cut(*model))))
      return signalPassFailure();
    getOperation().walk([](Operation *op) { op->removeAttr(kStageAttr); });
  }

  LogicalResult checkOptions() {
    if (stages >= 1 && chunks >= 1 && chunks <= kMaxParts / stages)
      return success();
    return emitError(getOperation().getLoc())
           << "parallel.pipeline times chunks must lie between 1 and " << kMaxParts;
  }

  LogicalResult cut(func::FuncOp model) {
    eraseDeadOps(model);
    FailureOr<Units> units = findUnits(model, stages, chunks);
    if (failed(units))
      return failure();
    const int64_t last = stages * chunks - 1;
    const UnitMap partOf = balanceUnits(model, std::move(*units), last + 1);
    insertHandoffs(partOf);
    pin(returnOf(model)->getOpOperand(0), last);
    for (TrackOp track : model.getOps<TrackOp>())
      pin(track.getTermMutable(), partOf.lookup(track));
    return success();
  }
};

} // namespace
} // namespace dtc
