// K micro-batches, in order, move a statistic s to d^K s + the sum of d^(K-1-i) t_i. That sum is a
// total like the loss, so it does not matter which replica runs a micro-batch, or when.

#include "passes/step/Statistics.h"

#include "llvm/ADT/MapVector.h"

#include <cmath>

using namespace mlir;
using namespace dtc::train;

namespace dtc {
namespace {

/// All that one micro-batch does to a statistic.
struct Movement {
  double decay = 1;
  SmallVector<TrackOp> tracks;
};

using Movements = llvm::MapVector<Attribute, Movement>;

Term power(double base, Term exponent) {
  if (base == 0 || base == 1)
    return select(exponent > 0, base, exponent.filledWith(1));
  return exp(exponent * std::log(base));
}

/// For each row of the batch, how far it lies past this micro-batch's last one.
Term rowsPastTheEnd(TermBuilder &term, int64_t batchSize) {
  const auto own = RankedTensorType::get(ShapedType::kDynamic, term.getI64Type());
  const Term last =
      term.make<IotaOp>(own, 0, /*in_batch=*/true).cast(term.getF32Type()).maxWithinLines();
  return term.iota(batchSize, 0).cast(term.getF32Type()) - last;
}

/// For each row of the batch, 1 if a micro-batch ends there. Sizes would not tell, since replicas
/// that bring their own rows may each have a short one.
Term markEnds(SymbolTable &symbols, TermBuilder &term, int64_t batchSize) {
  func::FuncOp fragment = addFunction(symbols, "mark_end", term.getLoc());
  fragment.setPrivate();
  TermBuilder inner = buildAtEnd(fragment);
  setResults(fragment, Value(equal(rowsPastTheEnd(inner, batchSize), 0).cast(inner.getF32Type())));
  return runAndTotal(term, fragment).front();
}

/// Makes the fragment return each track's term, decayed as it is at the end of the step.
void returnTerms(func::FuncOp fragment, const Movements &movements) {
  TermBuilder term(fragment.getLoc(), &fragment.front().front());
  const Term ends = term(fragment.getArguments().back());
  const Term later = select(rowsPastTheEnd(term, ends.shape().front()) > 0, ends, 0).sumAll();
  SmallVector<Value> results(returnOf(fragment)->getOperands());
  for (const Movement &movement : llvm::make_second_range(movements)) {
    double laterDecay = 1;
    for (TrackOp track : llvm::reverse(movement.tracks)) {
      term.setInsertionPoint(track);
      term.setLoc(track.getLoc());
      results.push_back(term(track.getTerm()) * (power(movement.decay, later) * laterDecay));
      laterDecay *= track.getDecay();
      track.erase();
    }
  }
  setResults(fragment, results);
}

} // namespace

void trackStatistics(SymbolTable &symbols, RunOp forward, int64_t batchSize) {
  auto fragment = symbols.lookup<func::FuncOp>(forward.getFragment());
  Movements movements;
  for (TrackOp track : fragment.getOps<TrackOp>()) {
    Movement &movement = movements[track.getStatisticAttr().getAttr()];
    movement.decay *= track.getDecay();
    movement.tracks.push_back(track);
  }
  if (movements.empty())
    return;

  auto step = forward->getParentOfType<func::FuncOp>();
  TermBuilder term(step.getLoc(), &step.front().front());
  const Term ends = markEnds(symbols, term, batchSize);
  forward.getInputsMutable().append(Value(ends));
  fragment.front().addArgument(ends.type(), fragment.getLoc());
  returnTerms(fragment, movements);
  ResultRange terms = takeNewResults(forward, fragment);

  term = buildAtEnd(step);
  const Term microBatches = ends.sumAll();
  SmallVector<std::pair<StateOp, Value>> writes;
  for (const auto &[name, movement] : movements) {
    const auto state = symbols.lookup<StateOp>(cast<StringAttr>(name));
    Term moved = term.make<ReadOp>(state) * power(movement.decay, microBatches);
    for (const Value part : terms.take_front(movement.tracks.size()))
      moved = moved + term.make<TotalOp>(part);
    terms = terms.drop_front(movement.tracks.size());
    writes.emplace_back(state, moved);
  }
  commit(step, writes);
}

} // namespace dtc
