// Branches and barriers. Warp.cc and Launch.cc do the moving and the waiting.
#include "test/cuda/standins/ptx/Spaces.h"
#include "test/cuda/standins/ptx/Statement.h"

namespace dtc::standin::ptx {
namespace {

void decodeBranch(Statement &s) {
  s.instruction.flow = Flow::Branch;
  s.take("uni");
  if (s.opcode == "brx") {
    s.check(s.take("idx"));
    s.inputs(1);
  }
  s.targetName = s.label();
}

void decodeExit(Statement &s) {
  s.instruction.flow = Flow::Exit;
  s.take("uni");
}

void trap(const Instruction &, Warp &warp, Lanes lanes) {
  warp.fail("trap", std::countr_zero(lanes), {"the kernel traps"});
}

void passWarpBarrier(const Instruction &instruction, Warp &warp, Lanes lanes) {
  warp.spaces->ordering.passWarpBarrier(warp.index, lanes, warp[instruction.in[0]]);
}

void passBarrier(const Instruction &instruction, Warp &warp, Lanes lanes) {
  if (instruction.outCount == 0)
    return;
  const auto [threads, votes] = warp.tally;
  const Word results[] = {votes, votes == threads, votes > 0};
  forEachLane(lanes,
              [&](unsigned lane) { warp[instruction.out[0]][lane] = results[instruction.mode]; });
}

/// Only barrier 0, for the whole block.
void decodeBarrier(Statement &s) {
  Instruction &instruction = s.instruction;
  if (s.take("warp")) {
    s.check(s.take("sync"));
    s.inputs(1);
    instruction.flow = Flow::WarpBarrier;
    instruction.run = passWarpBarrier;
    return;
  }
  instruction.flow = Flow::Barrier;
  instruction.run = passBarrier;
  s.take("cta");
  s.take("aligned");
  const bool reduces = s.takeOne({"sync", "red"}) == 1;
  if (reduces) {
    instruction.mode = s.takeOne({"popc", "and", "or"});
    s.takeType();
    s.output();
  }
  s.check(s.literal() == 0);
  s.inputs(reduces ? 1 : 0);
}

constexpr Opcode kOpcodes[] = {
    {"bra", decodeBranch},
    {"brx", decodeBranch},
    {"ret", decodeExit},
    {"exit", decodeExit},
    {"trap", [](Statement &) {}, trap},
    {"bar", decodeBarrier},
    {"barrier", decodeBarrier},
};

} // namespace

std::span<const Opcode> controlOpcodes() { return kOpcodes; }

} // namespace dtc::standin::ptx
