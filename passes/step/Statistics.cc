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

Term power(double base, Term exponent) {
  if (base == 0 || base == 1)
    return select(exponent > 0, base, exponent.filledWith(1));
  return exp(exponent * std::log(base));
}

/// Only the batch's last micro-batch can be short, so any other's rows give the size of all.
Term countLaterMicroBatches(Term batchRows) {
  TermBuilder &term = batchRows.builder();
  const auto indices = RankedTensorType::get(ShapedType::kDynamic, term.getI64Type());
  const Term lastRow =
      term.make<IotaOp>(indices, 0, /*in_batch=*/true).cast(term.getF32Type()).maxWithinLines();
  const Term roundedUp = (batchRows - lastRow - 2 + term.rows()) / term.rows();
  return roundedUp.cast(term.getI64Type()).cast(term.getF32Type());
}

/// The batch's rows and micro-batches.
std::pair<Term, Term> measureBatch(SymbolTable &symbols, TermBuilder &term) {
  func::FuncOp fragment = addFunction(symbols, "count", term.getLoc());
  fragment.setPrivate();
  TermBuilder inner = buildAtEnd(fragment);
  setResults(fragment, {inner.rows(), inner.scalar(1, inner.getF32Type())});
  const Terms totals = runAndTotal(term, fragment);
  return {totals[0], totals[1]};
}

/// Makes the fragment return each track's term, decayed as it is at the end of the step.
void returnTerms(func::FuncOp fragment, const llvm::MapVector<Attribute, Movement> &movements) {
  TermBuilder term(fragment.getLoc(), &fragment.front().front());
  const auto scalar = RankedTensorType::get({}, term.getF32Type());
  const Term later =
      countLaterMicroBatches(term(fragment.front().addArgument(scalar, fragment.getLoc())));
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

void trackStatistics(SymbolTable &symbols, RunOp forward) {
  auto fragment = symbols.lookup<func::FuncOp>(forward.getFragment());
  llvm::MapVector<Attribute, Movement> movements;
  for (TrackOp track : fragment.getOps<TrackOp>()) {
    Movement &movement = movements[track.getStatisticAttr().getAttr()];
    movement.decay *= track.getDecay();
    movement.tracks.push_back(track);
  }
  if (movements.empty())
    return;

  auto step = forward->getParentOfType<func::FuncOp>();
  TermBuilder term(step.getLoc(), &step.front().front());
  const auto [rows, microBatches] = measureBatch(symbols, term);
  returnTerms(fragment, movements);
  forward.getInputsMutable().append(Value(rows));
  ResultRange terms = takeNewResults(forward, fragment);

  term = buildAtEnd(step);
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
