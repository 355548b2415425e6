#include "test/cuda/standins/ptx/PackRegisters.h"

namespace dtc::standin::ptx {
namespace {

/// Positions in the code, both included.
struct Span {
  std::uint32_t first = UINT32_MAX;
  std::uint32_t last = 0;

  void include(std::uint32_t position) {
    first = std::min(first, position);
    last = std::max(last, position);
  }
};

/// Calls `visit(slot, isWritten)` for each operand, inputs first.
template <typename Visit>
void forEachSlot(Instruction &instruction, Visit visit) {
  if (instruction.guard != kNoSlot)
    visit(instruction.guard, false);
  for (unsigned i = 0; i < instruction.inCount; ++i)
    visit(instruction.in[i], false);
  for (unsigned i = 0; i < instruction.outCount; ++i)
    visit(instruction.out[i], instruction.guard == kNoSlot);
}

/// The span of each register that starts with a write, where no branch leads in past that write.
std::vector<std::optional<Span>> findTemporaries(Kernel &kernel) {
  std::vector<Span> mentions(kernel.slots);
  std::vector<bool> startsWritten(kernel.slots);
  std::map<std::uint32_t, Span> branchesTo;
  for (std::uint32_t position = 0; position < kernel.code.size(); ++position) {
    forEachSlot(kernel.code[position], [&](Slot slot, bool isWritten) {
      if (mentions[slot].first == UINT32_MAX)
        startsWritten[slot] = isWritten;
      mentions[slot].include(position);
    });
    for (const std::uint32_t target : kernel.code[position].targets)
      branchesTo[target].include(position);
  }

  std::vector<std::optional<Span>> temporaries(kernel.slots);
  for (Slot slot = 0; slot < kernel.slots; ++slot) {
    const Span span = mentions[slot];
    const auto comesFromInside = [&](const auto &entry) {
      return entry.second.first >= span.first && entry.second.last <= span.last;
    };
    if (startsWritten[slot] && std::all_of(branchesTo.upper_bound(span.first),
                                           branchesTo.upper_bound(span.last), comesFromInside))
      temporaries[slot] = span;
  }
  return temporaries;
}

} // namespace

void packRegisters(Kernel &kernel) {
  const std::vector<std::optional<Span>> temporaries = findTemporaries(kernel);
  std::vector<Slot> packed(kernel.slots, kNoSlot);
  kernel.slots = 0;
  for (Kernel::Constant &constant : kernel.constants)
    constant.slot = packed[constant.slot] = kernel.slots++;
  for (Kernel::SpecialRegister &special : kernel.specials)
    special.slot = packed[special.slot] = kernel.slots++;

  std::vector<Slot> unused;
  std::vector<std::vector<Slot>> endingAt(kernel.code.size());
  const auto place = [&](const std::optional<Span> &temporary) {
    Slot slot = 0;
    if (temporary && !unused.empty()) {
      slot = unused.back();
      unused.pop_back();
    } else {
      slot = kernel.slots++;
    }
    (temporary ? endingAt[temporary->last] : kernel.poisoned).push_back(slot);
    return slot;
  };
  for (std::size_t position = 0; position < kernel.code.size(); ++position) {
    forEachSlot(kernel.code[position], [&](Slot &slot, bool) {
      if (packed[slot] == kNoSlot)
        packed[slot] = place(temporaries[slot]);
      slot = packed[slot];
    });
    unused.insert(unused.end(), endingAt[position].begin(), endingAt[position].end());
  }
}

} // namespace dtc::standin::ptx
