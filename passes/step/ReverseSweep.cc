#include "passes/step/ReverseSweep.h"

#include "passes/precision/Casts.h"
#include "passes/precision/Widening.h"
#include "passes/support/Functions.h"
#include "passes/support/OpFacts.h"
#include "passes/support/Regions.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {
namespace {

/// The shape in which a value lies on a tape.
Shape flattened(ArrayRef<int64_t> shape) {
  Shape flat(shape.take_front(hasRows(shape) ? 1 : 0));
  flat.push_back(countElements(shape));
  return flat;
}

/// What a loop's gradient needs from the loop. Until `record`, these are blanks made ahead of it.
class LoopRecords {
public:
  explicit LoopRecords(WhileOp loop) : loop(loop) {
    TermBuilder term(loop.getLoc(), loop);
    trips = term.scalar(0, term.getI64Type());
    for (const Value init : loop.getInits()) {
      Shape shape = flattened(shapeOf(init));
      shape.insert(shape.end() - 1, loop.getMaxTrips());
      tapes.push_back(term.filled(0, typeOf(init).clone(shape)));
    }
  }

  /// The values that the loop carried into a trip.
  SmallVector<Value> read(Term trip) {
    SmallVector<Value> values;
    for (auto [tape, init] : llvm::zip(tapes, loop.getInits()))
      values.push_back(trip.builder().make<TapeReadOp>(tape, Value(trip)).reshape(shapeOf(init)));
    return values;
  }

  /// Makes the loop count its trips, and fill the tapes that turned out to be read.
  void record() {
    SmallVector<Value> blanks{trips};
    SmallVector<Value> recorded;
    for (auto [tape, carried] : llvm::zip(tapes, loop.getBody()->getArguments())) {
      if (!tape.use_empty()) {
        blanks.push_back(tape);
        recorded.push_back(carried);
      }
    }
    loop = carryMore(loop, blanks, [&](TermBuilder &term, ValueRange current) {
      SmallVector<Value> next{term(current.front()) + 1};
      // First in the body, so that the body may then overwrite what it was given.
      term.setInsertionPointToStart(term.getBlock());
      for (auto [tape, value] : llvm::zip(current.drop_front(), recorded))
        next.push_back(term.make<TapeWriteOp>(
            tape, current.front(), Value(term(value).reshape(flattened(shapeOf(value))))));
      return next;
    });
    for (auto [blank, filled] : llvm::zip(blanks, loop.getResults().take_back(blanks.size())))
      blank.replaceAllUsesExcept(filled, loop);
  }

  Value trips;

private:
  WhileOp loop;
  SmallVector<Value> tapes;
};

} // namespace

LogicalResult ReverseSweep::run(ArrayRef<Operation *> ops, ValueRange outputs,
                                ArrayRef<Value> gradients) {
  for (Operation *op : ops)
    markActive(op);
  for (auto [output, gradient] : llvm::zip_equal(outputs, gradients))
    add(output, gradient);
  return success(
      llvm::all_of(llvm::reverse(ops), [&](Operation *op) { return succeeded(visit(op)); }));
}

void ReverseSweep::markActive(ValueRange values, ValueRange sources) {
  for (auto [value, source] : llvm::zip_equal(values, sources))
    if (active.contains(source))
      active.insert(value);
}

void ReverseSweep::markActive(Operation *op) {
  const auto markWithin = [&](Region &region) {
    for (Operation &inner : region.front())
      markActive(&inner);
    return region.front().getTerminator()->getOperands();
  };
  if (auto loop = dyn_cast<WhileOp>(op)) {
    const ValueRange carried = loop.getBody()->getArguments();
    markActive(carried, loop.getInits());
    size_t before = 0;
    while (std::exchange(before, active.size()) != active.size())
      markActive(carried, markWithin(loop.getRegion()).drop_front());
    markActive(loop.getResults(), carried);
  } else if (isa<IfOp>(op)) {
    for (Region &region : op->getRegions())
      markActive(op->getResults(), markWithin(region));
  } else if (!isa<StopGradientOp>(op) && llvm::any_of(op->getOperands(), [&](Value operand) {
               return active.contains(operand);
             })) {
    for (const Value result : op->getResults())
      if (isa<FloatType>(typeOf(result).getElementType()))
        active.insert(result);
  }
}

ReverseSweep::Values ReverseSweep::activeAmong(ArrayRef<Value> values) const {
  return llvm::filter_to_vector(values, [&](Value value) { return active.contains(value); });
}

void ReverseSweep::add(Value value, Value gradient) {
  if (!gradient || !active.contains(value))
    return;
  Value &sum = sums[value];
  sum = sum ? term(sum) + term(gradient) : gradient;
}

Value ReverseSweep::orZeros(Value gradient, Value value) {
  return gradient ? gradient : term(value).filledWith(0);
}

LogicalResult ReverseSweep::visit(Operation *op) {
  if (op->getNumOperands() == 0 ||
      llvm::none_of(op->getResults(), [&](Value result) { return sums.contains(result); }))
    return success();
  term.setLoc(op->getLoc());
  if (auto loop = dyn_cast<WhileOp>(op))
    return visit(loop);
  if (auto branch = dyn_cast<IfOp>(op))
    return visit(branch);

  for (const OpResult extra : op->getResults().drop_front())
    if (sums.contains(extra))
      return emitError(op->getLoc()) << "the loss depends on result " << extra.getResultNumber()
                                     << " of " << op->getName() << ", which has no gradient";
  for (OpOperand &operand : op->getOpOperands())
    if (isAttentionMask(operand) && active.contains(operand.get()))
      return emitError(op->getLoc(), "attention's mask depends on a trained parameter, but gets no "
                                     "gradient; add it to the scores of a matmul and a softmax");
  auto differentiable = dyn_cast<Differentiable>(op);
  if (!differentiable)
    return emitError(op->getLoc()) << op->getName() << " has no gradient";
  const Terms shares = differentiateWidened(differentiable, term(gradientOf(op->getResult(0))));
  for (auto [operand, share] : llvm::zip(op->getOperands(), shares))
    add(operand, share);
  return success();
}

FailureOr<ReverseSweep::Values> ReverseSweep::replay(Block &block, ValueRange arguments,
                                                     ValueRange outputs, ArrayRef<Value> gradients,
                                                     ArrayRef<Value> sources) {
  IRMapping copies;
  copies.map(block.getArguments(), arguments);
  const auto ops = llvm::map_to_vector(block.without_terminator(),
                                       [&](Operation &op) { return term.clone(op, copies); });
  const auto copiesOf = [&](ValueRange values) {
    return llvm::map_to_vector(values, [&](Value value) { return copies.lookupOrDefault(value); });
  };
  const Values copiedSources = copiesOf(sources);
  ReverseSweep inner(term, copiedSources);
  if (failed(inner.run(ops, copiesOf(outputs), gradients)))
    return failure();
  return llvm::map_to_vector(copiedSources, [&](Value source) { return inner.gradientOf(source); });
}

LogicalResult ReverseSweep::visit(IfOp branch) {
  const Values sources = activeAmong(capturedBy(branch).getArrayRef());
  const Values gradients =
      llvm::map_to_vector(branch.getResults(), [&](Value result) { return gradientOf(result); });
  auto backward = term.create<IfOp>(ValueRange(sources).getTypes(), branch.getCondition());
  bool ok = true;
  for (auto [forward, region] : llvm::zip(branch->getRegions(), backward->getRegions())) {
    buildRegion(term, region, {}, [&](ValueRange) {
      auto shares = replay(forward.front(), {}, forward.front().getTerminator()->getOperands(),
                           gradients, sources);
      ok = ok && succeeded(shares);
      Values yielded = shares.value_or(Values(sources.size()));
      for (auto [share, source] : llvm::zip(yielded, sources))
        share = orZeros(share, source);
      return yielded;
    });
  }
  for (auto [source, share] : llvm::zip(sources, backward.getResults()))
    add(source, share);
  return success(ok);
}

LogicalResult ReverseSweep::visit(WhileOp loop) {
  // The backward loop carries a countdown, the gradients of the carried values, and the sums of
  // the gradients of what the body uses from outside.
  LoopRecords records(loop);
  Block &body = *loop.getBody();
  Values inits{records.trips};
  Values sources;
  Values outputs;
  Values targets;
  for (auto [argument, next, init, result] :
       llvm::zip(body.getArguments(), body.getTerminator()->getOperands().drop_front(),
                 loop.getInits(), loop.getResults())) {
    if (!active.contains(argument))
      continue;
    inits.push_back(orZeros(gradientOf(result), result));
    sources.push_back(argument);
    outputs.push_back(next);
    targets.push_back(init);
  }
  for (const Value captured : activeAmong(capturedBy(loop).getArrayRef())) {
    // A sum in 16 bits would stop growing after a few hundred trips.
    RankedTensorType type = typeOf(captured);
    inits.push_back(term.filled(0, isLow(captured) ? type.clone(term.getF32Type()) : type));
    sources.push_back(captured);
    targets.push_back(captured);
  }

  auto backward = term.create<WhileOp>(ValueRange(inits).getTypes(), loop.getName(),
                                       term(records.trips) > 0, loop.getMaxTrips(), inits);
  bool ok = true;
  buildRegion(term, backward.getRegion(), backward.getResultTypes(), [&](ValueRange carried) {
    const Term trip = term(carried.front()) - 1;
    const Values current(carried.drop_front());
    const auto shares = replay(body, records.read(trip), outputs,
                               ArrayRef(current).take_front(outputs.size()), sources);
    ok = succeeded(shares);
    Values next{trip > 0, trip};
    for (auto [index, share, value] : llvm::enumerate(shares.value_or(current), current)) {
      if (index < outputs.size())
        next.push_back(orZeros(share, value));
      else
        next.push_back(share ? term(value) + term(share).cast(term(value).element()) : value);
    }
    return next;
  });
  eraseDeadOps(*backward.getBody());
  for (auto [target, share] : llvm::zip(targets, backward.getResults().drop_front()))
    add(target, term(share).cast(term(target).element()));

  // The loop is about to be replaced, and new values could take its results' addresses.
  for (const Value result : loop.getResults()) {
    active.erase(result);
    sums.erase(result);
  }
  records.record();
  return success(ok);
}

} // namespace dtc
