// Loops and branches, on tensors and on buffers, and the tapes that loops fill.

#include "compiler/interpreter/Frame.h"

using namespace mlir;

namespace dtc::interpreter {
namespace {

bool isSet(const Tensor &flag) { return flag.scalar().integer != 0; }

bool isSet(Value flag, const Frame &frame) { return isSet(frame.tensors(flag).front()); }

void checkAnotherTrip(auto loop, int64_t tripsSoFar) {
  if (tripsSoFar == static_cast<int64_t>(loop.getMaxTrips()))
    throw Fault("loop '{0}' needs more than its max_trips of {1}", loop.getName(), tripsSoFar);
}

Region &chosenRegion(auto branch, Value flag, const Frame &frame) {
  return isSet(flag, frame) ? branch.getThenRegion() : branch.getElseRegion();
}

void interpret(train::WhileOp op, Frame &frame) {
  std::vector<Tensor> carried = frame.tensors(op.getInits());
  bool again = !frame.slotIsEmpty() && isSet(op.getCondition(), frame);
  for (int64_t trips = 0; again; ++trips) {
    checkAnotherTrip(op, trips);
    carried = frame.enter(op.getRegion(), std::move(carried));
    again = isSet(carried.front());
    carried.erase(carried.begin());
  }
  frame.setAll(op.getResults(), std::move(carried));
}

void interpret(train::IfOp op, Frame &frame) {
  if (!frame.slotIsEmpty())
    return frame.setAll(op.getResults(), frame.enter(chosenRegion(op, op.getCondition(), frame)));
  for (Value result : op.getResults())
    frame.set(result, frame.poisonLike(result));
}

void interpret(exec::LoopOp op, Frame &frame) {
  for (int64_t trips = 0; !frame.slotIsEmpty() && isSet(op.getFlag(), frame); ++trips) {
    checkAnotherTrip(op, trips);
    frame.enter(op.getRegion());
  }
}

void interpret(exec::BranchOp op, Frame &frame) {
  if (!frame.slotIsEmpty())
    frame.enter(chosenRegion(op, op.getFlag(), frame));
}

/// Where on the tape an element of the op's entry lies.
Shape placeOnTape(auto op, Index inEntry, const Frame &frame) {
  int64_t trips = train::shapeOf(op.getTape()).drop_back().back();
  int64_t trip = frame[op.getIndex()].scalar().integer;
  if (trip < 0 || trip >= trips)
    throw Fault("a tape of {0} entries has no entry {1}", trips, trip);
  Shape place(inEntry);
  place.insert(place.end() - 1, trip);
  return place;
}

void interpret(train::TapeWriteOp op, Frame &frame) {
  Tensor tape = frame[op.getTape()];
  const Tensor &entry = frame[op.getValue()];
  forEachIndex(entry.shape,
               [&](Index index) { tape[placeOnTape(op, index, frame)] = entry[index]; });
  frame.set(op, std::move(tape));
}

void interpret(train::TapeReadOp op, Frame &frame) {
  const Tensor &tape = frame[op.getTape()];
  frame.define(op, [&](Index index) { return tape[placeOnTape(op, index, frame)]; });
}

} // namespace

void OpTable::addControlOps() {
  add<train::WhileOp, train::IfOp, exec::LoopOp, exec::BranchOp, train::TapeWriteOp,
      train::TapeReadOp>([](auto op, Frame &frame) { interpret(op, frame); });
}

} // namespace dtc::interpreter
