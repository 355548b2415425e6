// A launch here reads all its inputs before it writes, and a sweep runs in order. Real kernels do
// neither, so any overlap that would tell the two apart is a fault.

#include "compiler/interpreter/Frame.h"

using namespace mlir;
using namespace dtc::exec;

namespace dtc::interpreter {
namespace {

struct Accesses {
  std::vector<Footprint> reads;
  std::vector<Footprint> writes;
};

Accesses accessesOf(LaunchOp op, const Frame &frame) {
  Accesses accesses;
  for (Value view : op.getInputs())
    accesses.reads.push_back(frame.footprintOf(view, Access::Read));
  for (Value view : op.getOutputs())
    accesses.writes.push_back(frame.footprintOf(view, Access::Write));
  return accesses;
}

void checkAliasing(const Accesses &launch) {
  for (auto [i, write] : llvm::enumerate(launch.writes)) {
    if (write.overlapsItself() || write.overlapsAny(ArrayRef(launch.writes).take_front(i)))
      throw Fault("output {0} writes memory that the launch also writes elsewhere", i);
    for (auto [j, read] : llvm::enumerate(launch.reads))
      if (write != read && write.overlaps(read))
        throw Fault("output {0} overlaps input {1} without being the same view", i, j);
  }
}

bool disturbs(const Accesses &writer, const Accesses &other) {
  return llvm::any_of(writer.writes, [&](const Footprint &write) {
    return write.overlapsAny(other.reads) || write.overlapsAny(other.writes);
  });
}

void interpret(AllocOp op, Frame &frame) { frame.set(op, frame.rank.bufferOf(op)); }

void interpret(ConstantOp op, Frame &frame) { frame.set(op, frame.rank.bufferOf(op)); }

void interpret(DeclaredOp op, Frame &frame) {
  frame.set(op, frame.rank.bufferOf(frame.rank.symbols.lookup(op.getSourceAttr().getAttr())));
}

void interpret(ViewOp op, Frame &frame) {
  Buffer buffer = frame.get<Buffer>(op.getBuffer());
  // A full micro-batch must fit, however few rows this one has.
  std::ignore = Footprint(buffer, op.getType(), frame.rank.layout.microBatchSize);
  frame.set(op, buffer);
}

void interpret(LaunchOp op, Frame &frame) {
  if (frame.slotIsEmpty())
    return;
  Accesses accesses = accessesOf(op, frame);
  checkAliasing(accesses);
  Region &body = frame.rank.symbols.lookup(op.getKernelAttr().getAttr())->getRegion(0);
  std::vector<Tensor> results = frame.call(body, frame.tensors(op.getInputs()));
  for (auto [write, result] : llvm::zip_equal(accesses.writes, results))
    write.store(result);
}

void interpret(SweepOp op, Frame &frame) {
  std::vector<Accesses> earlier;
  for (LaunchOp launch : op.getOps<LaunchOp>()) {
    Frame::InSlot inSlot(frame, slotOf(launch));
    Accesses accesses = frame.slotIsEmpty() ? Accesses() : accessesOf(launch, frame);
    for (auto [i, other] : llvm::enumerate(earlier))
      if (disturbs(accesses, other) || disturbs(other, accesses))
        throw Fault("launches {0} and {1} of the sweep depend on each other", i, earlier.size());
    earlier.push_back(std::move(accesses));
  }
  frame.enter(op.getLaunches());
}

void interpret(ClearIfEmptyOp op, Frame &frame) {
  Frame::InSlot inSlot(frame, op.getSlot());
  Footprint footprint = frame.contiguousFootprintOf(op.getView(), Access::Write);
  if (frame.slotIsEmpty())
    footprint.store(frame.zerosLike(op.getView()));
}

} // namespace

void OpTable::addBufferOps() {
  add<AllocOp, ConstantOp, DeclaredOp, ViewOp, LaunchOp, SweepOp, ClearIfEmptyOp>(
      [](auto op, Frame &frame) { interpret(op, frame); });
}

} // namespace dtc::interpreter
