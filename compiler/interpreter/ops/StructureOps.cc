// State and calls, on tensors.

#include "compiler/interpreter/Frame.h"
#include "dialects/dist/Dist.h"

using namespace mlir;

namespace dtc::interpreter {
namespace {

Operation *lookUp(const Frame &frame, FlatSymbolRefAttr symbol) {
  return frame.rank.symbols.lookup(symbol.getAttr());
}

/// The results of a `train.run` or `exec.dispatch` on an empty slot.
void skip(auto op, Frame &frame, function_ref<Tensor(Value)> untied) {
  std::optional<ArrayRef<int64_t>> tied = op.getTied();
  for (auto [i, result] : llvm::enumerate(op.getResults()))
    frame.set(result, tied && (*tied)[i] >= 0 ? frame[op.getInputs()[(*tied)[i]]] : untied(result));
}

void interpret(train::ReadOp op, Frame &frame) {
  Operation *source = lookUp(frame, op.getSourceAttr());
  if (auto state = dyn_cast<train::StateOp>(source))
    frame.set(op, frame.rank.readState(state));
  else
    frame.set(op, frame.rank.readInput(cast<train::InputOp>(source), frame.requireSlot()));
}

void interpret(train::CommitOp op, Frame &frame) {
  for (auto [state, value] :
       llvm::zip_equal(op.getStates().getAsRange<FlatSymbolRefAttr>(), op.getValues()))
    frame.rank.writeState(cast<train::StateOp>(lookUp(frame, state)), frame[value]);
}

void interpret(train::RunOp op, Frame &frame) {
  Frame::InSlot inSlot(frame, op.getSlot());
  if (frame.slotIsEmpty())
    return skip(op, frame, [&](Value result) { return frame.zerosLike(result); });
  Region &body = lookUp(frame, op.getFragmentAttr())->getRegion(0);
  frame.setAll(op.getResults(), frame.call(body, frame.tensors(op.getInputs())));
}

void interpret(train::AccumulateOp op, Frame &frame) {
  frame.define(op, [&](Index index) {
    return frame[op.getSum()][index].real + frame[op.getTerm()][index].real;
  });
}

void interpret(exec::DispatchOp op, Frame &frame) {
  if (frame.slotIsEmpty())
    return skip(op, frame, [&](Value result) { return frame.poisonLike(result); });
  Region &body = lookUp(frame, op.getKernelAttr())->getRegion(0);
  frame.setAll(op.getResults(), frame.call(body, frame.tensors(op.getInputs())));
}

void interpret(exec::ZeroIfEmptyOp op, Frame &frame) {
  Frame::InSlot inSlot(frame, op.getSlot());
  frame.set(op, frame.slotIsEmpty() ? frame.zerosLike(op) : frame[op.getInput()]);
}

} // namespace

void OpTable::addStructureOps() {
  add<train::TotalOp, train::BarrierOp, train::OffloadOp, train::PrefetchOp, train::ScaleGradientOp,
      train::HandoffOp, dist::AsPartialOp>(
      [](auto op, Frame &frame) { frame.set(op, frame[op.getInput()]); });
  add<train::ReadOp, train::CommitOp, train::RunOp, train::AccumulateOp, exec::DispatchOp,
      exec::ZeroIfEmptyOp>([](auto op, Frame &frame) { interpret(op, frame); });
}

} // namespace dtc::interpreter
