#include "passes/Passes.h"
#include "passes/support/StepEditor.h"
#include "passes/support/StepParts.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_LOCALSGDPASS
#include "passes/Passes.h.inc"

namespace {

constexpr double kMaxAdaptivePeriod = 16;

using Writes = SmallVector<std::pair<StateOp, Value>>;

/// A parameter, its snapshot, and the value that this replica has reached.
struct Replicated {
  StateOp parameter;
  StateOp snapshot;
  Value own;
};

/// The mean over replicas. They exchange how far they have moved from the snapshot, which is small
/// and so loses little to rounding.
SmallVector<Value> average(TermBuilder &term, ArrayRef<Replicated> tensors, ValueRange snapshots,
                           int64_t replicas) {
  SmallVector<Value> values;
  for (auto [tensor, snapshot] : llvm::zip_equal(tensors, snapshots))
    values.push_back(term(snapshot) - term(tensor.own));
  for (Value &value : values)
    value = term.make<ReplicaSumOp>(value, Value());
  for (auto [value, snapshot] : llvm::zip_equal(values, snapshots))
    value = term(snapshot) - term(value) * (1 / static_cast<double>(replicas));
  return values;
}

/// If `due`, each `own` value and its snapshot become the mean. Returns the snapshots' writes.
Writes synchronize(Term due, MutableArrayRef<Replicated> tensors, int64_t replicas) {
  TermBuilder &term = due.builder();
  const auto snapshots = llvm::map_to_vector(tensors, [&](const Replicated &tensor) -> Value {
    return term.make<ReadOp>(tensor.snapshot);
  });
  auto branch = term.create<IfOp>(ValueRange(snapshots).getTypes(), Value(due));
  term.createBlock(&branch.getThenRegion());
  term.create<YieldOp>(average(term, tensors, snapshots, replicas));
  term.createBlock(&branch.getElseRegion());
  term.create<YieldOp>(snapshots);
  term.setInsertionPointAfter(branch);

  Writes writes;
  for (auto [tensor, snapshot] : llvm::zip_equal(tensors, branch.getResults())) {
    tensor.own = select(due.broadcast(shapeOf(snapshot), {}), term(snapshot), term(tensor.own));
    writes.emplace_back(tensor.snapshot, snapshot);
  }
  return writes;
}

Term roundUp(Term positive) {
  const Type i64 = positive.builder().getI64Type();
  const Term whole = positive.cast(i64);
  return whole + (whole.cast(positive.element()) < positive).cast(i64);
}

struct LocalSgd : impl::LocalSgdPassBase<LocalSgd> {
  using Base::Base;

  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    const auto step = findFunction(getOperation(), kStepFunction);
    if (failed(step) || failed(checkPreconditions(*step, symbols)))
      return signalPassFailure();

    SmallVector<Replicated> tensors;
    for (auto [state, value] : writesOf(*step, symbols))
      if (state.getRole() == Role::Parameter)
        tensors.push_back({state, declareSnapshot(symbols, state), value->get()});
    for (Replicated &tensor : tensors)
      tensor.parameter.setPerReplica(true);
    // Updates are counted, not steps, so a sync that an overflow discards is due again at once.
    const StateOp pending =
        declareUpdateScalar(symbols, "local_updates", Builder(&getContext()).getI64IntegerAttr(0));
    rewriteStep(*step, tensors, pending, symbols);
    buildFinish(tensors, pending, symbols);
  }

  LogicalResult checkPreconditions(func::FuncOp step, SymbolTable &symbols) {
    const Location location = getOperation().getLoc();
    if (steps < 1 || beginStep < 0 || std::max<int64_t>(steps, beginStep) > kMaxStepSetting)
      return emitError(location,
                       "localsgd needs a period from 1 and begin_step from 0, up to 2^52");
    if (replicas < 1)
      return emitError(location, "localsgd needs at least one replica");
    const auto updatesParameter = [](Write write) {
      return write.state.getRole() == Role::Parameter;
    };
    if (symbols.lookup(kFinishFunction) ||
        llvm::none_of(writesOf(step, symbols), updatesParameter) ||
        llvm::none_of(step.getOps<TotalOp>(), [](TotalOp total) { return total.getLocal(); }))
      return emitError(
          location,
          "dtc-localsgd runs once, after dtc-keep-gradients-local and dtc-apply-optimizer");
    return success(succeeded(findMetric(step, "loss")) &&
                   succeeded(findMetric(step, "learning_rate")));
  }

  /// Any value that all replicas share gives the same mean, so it starts at zero.
  static StateOp declareSnapshot(SymbolTable &symbols, StateOp parameter) {
    StateOp snapshot = declareLike(symbols, parameter, "snapshot");
    snapshot.setShared(true);
    return snapshot;
  }

  void rewriteStep(func::FuncOp step, MutableArrayRef<Replicated> tensors, StateOp pending,
                   SymbolTable &symbols) {
    TermBuilder term = buildAtEnd(step);
    const StateOp periodState =
        adaptive ? declareUpdateScalar(symbols, "sync_period", term.getI64IntegerAttr(steps))
                 : StateOp();
    const Term period = adaptive ? term.make<ReadOp>(periodState)
                                 : term.scalar(static_cast<double>(steps), term.getI64Type());
    const Term begun = term.make<ReadOp>(stepCounter(symbols)) >= static_cast<double>(beginStep);
    const Term updates = term.make<ReadOp>(pending) + 1;
    const Term due = updates >= select(begun, period, 1);

    Writes writes{{pending, select(due, 0, updates)}};
    if (adaptive) {
      const Term progress = measureProgress(step, term, symbols, writes);
      const Term wanted = minimum(sqrt(progress * static_cast<double>(steps)), kMaxAdaptivePeriod);
      writes.emplace_back(periodState,
                          select(due & begun & (progress > 0), roundUp(wanted), period));
    }
    writes.append(synchronize(due, tensors, replicas));

    const Replicated *tensor = tensors.begin();
    for (auto [state, value] : writesOf(step, symbols))
      if (state.getRole() == Role::Parameter)
        value->set(tensor++->own);
    commit(step, writes);
  }

  /// The loss over the rate, as a share of what it first was. Steps in which either is not positive
  /// do not count as the first, and give 0 or NaN.
  static Term measureProgress(func::FuncOp step, TermBuilder &term, SymbolTable &symbols,
                              Writes &writes) {
    const Term loss = term(*findMetric(step, "loss"));
    const Term rate = term(*findMetric(step, "learning_rate"));
    const Term current = select(minimum(loss, rate) > 0, loss / rate, 0);
    const StateOp state =
        declareUpdateScalar(symbols, "first_loss_over_rate", term.getF32FloatAttr(0));
    const Term recorded = term.make<ReadOp>(state);
    const Term first = select(recorded > 0, recorded, current);
    writes.emplace_back(state, first);
    return current / first;
  }

  void buildFinish(MutableArrayRef<Replicated> tensors, StateOp pending, SymbolTable &symbols) {
    const func::FuncOp finish = addFunction(symbols, kFinishFunction, getOperation().getLoc());
    TermBuilder term = buildAtEnd(finish);
    for (Replicated &tensor : tensors)
      tensor.own = term.make<ReadOp>(tensor.parameter);
    const Term updates = term.make<ReadOp>(pending);
    Writes writes = synchronize(updates > 0, tensors, replicas);
    for (const Replicated &tensor : tensors)
      writes.emplace_back(tensor.parameter, tensor.own);
    writes.emplace_back(pending, updates.filledWith(0));
    commit(finish, writes);
  }
};

} // namespace
} // namespace dtc
