// Follows a warp's lanes where they part and meet. The path that is furthest back goes first, which
// brings lanes together again after a branch or a loop.
#include "test/cuda/standins/ptx/Warp.h"

namespace dtc::standin::ptx {
namespace {

constexpr std::uint32_t kNowhere = UINT32_MAX;

/// Lanes that wait here for others get another try along with the newcomers.
void addPath(Warp &warp, std::uint32_t position, Lanes lanes, bool isWaiting = false) {
  if (!lanes)
    return;
  for (Warp::Path &path : warp.paths) {
    if (path.position == position) {
      path = {position, path.lanes | lanes, isWaiting};
      return;
    }
  }
  warp.paths.push_back({position, lanes, isWaiting});
}

/// The lanes that a warp-wide instruction needs and that are not among `active`.
Lanes missingLanes(const Instruction &instruction, Warp &warp, Lanes active) {
  const Register &members = warp[instruction.in[instruction.inCount - 1]];
  Lanes needed = 0;
  forEachLane(active, [&](unsigned lane) {
    if (!(members[lane] >> lane & 1))
      warp.fail("warp-mask", lane, {"the thread is not in its own mask"});
    needed |= static_cast<Lanes>(members[lane]);
  });
  return needed & ~active & (instruction.flow == Flow::WarpBarrier ? warp.live : warp.present);
}

void execute(const Instruction &instruction, Warp &warp, Lanes active) {
  if (instruction.rounding == FE_TONEAREST) {
    instruction.run(instruction, warp, active);
    return;
  }
  std::fesetround(instruction.rounding);
  instruction.run(instruction, warp, active);
  std::fesetround(FE_TONEAREST);
}

void branch(const Instruction &instruction, Warp &warp, Lanes active) {
  if (instruction.inCount == 0) {
    addPath(warp, instruction.targets.front(), active);
    return;
  }
  forEachLane(active, [&](unsigned lane) {
    const Word choice = zeroExtend(warp[instruction.in[0]][lane], 32);
    if (choice >= instruction.targets.size())
      warp.fail("bounds", lane, {"a branch table has no entry ", choice});
    addPath(warp, instruction.targets[choice], Lanes{1} << lane);
  });
}

/// Runs `lanes` from `position` until they part, wait, end, or reach the next path at `limit`.
void follow(const Kernel &kernel, Warp &warp, std::uint32_t position, Lanes lanes,
            std::uint32_t limit) {
  for (; position < limit; ++position) {
    const Instruction &instruction = kernel.code[position];
    Lanes active = lanes;
    if (instruction.guard != kNoSlot)
      active &= truthOf(warp[instruction.guard], instruction.guardIsNegated);
    if (!active)
      continue;
    warp.current = &instruction;

    const Flow flow = instruction.flow;
    if (flow == Flow::Next ||
        (flow <= Flow::WarpBarrier && !missingLanes(instruction, warp, active))) {
      execute(instruction, warp, active);
      continue;
    }
    if (flow == Flow::Branch) {
      branch(instruction, warp, active);
    } else if (flow == Flow::Exit) {
      warp.live &= ~active;
      for (Warp::Path &path : warp.paths)
        path.isWaiting &= kernel.code[path.position].flow != Flow::WarpBarrier;
    } else {
      addPath(warp, position, active, true);
    }
    addPath(warp, position + 1, lanes & ~active);
    return;
  }
  addPath(warp, position, lanes);
}

} // namespace

void runWarp(const Kernel &kernel, Warp &warp) {
  while (true) {
    Warp::Path *first = nullptr;
    for (Warp::Path &path : warp.paths)
      if (!path.isWaiting && (!first || path.position < first->position))
        first = &path;
    if (!first)
      break;
    const Warp::Path taken = *first;
    *first = warp.paths.back();
    warp.paths.pop_back();

    std::uint32_t limit = kNowhere;
    for (const Warp::Path &path : warp.paths)
      if (path.position > taken.position)
        limit = std::min(limit, path.position);
    follow(kernel, warp, taken.position, taken.lanes, limit);
  }

  for (const Warp::Path &path : warp.paths) {
    warp.current = &kernel.code[path.position];
    if (warp.current->flow != Flow::Barrier)
      warp.fail("warp-mask", std::countr_zero(path.lanes),
                {"lanes ", hex(missingLanes(*warp.current, warp, path.lanes)),
                 " of its mask never come to this instruction"});
  }
}

void Warp::fail(std::string_view rule, unsigned lane, Pieces message) const {
  violate(rule, {"line ", current->line, ", block ", block, ", thread ", index * kWarpSize + lane,
                 ": ", join(message)});
}

} // namespace dtc::standin::ptx
