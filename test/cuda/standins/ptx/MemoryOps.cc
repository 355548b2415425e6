// Loads, stores, atomics and asynchronous copies.
#include "test/cuda/standins/ptx/Spaces.h"
#include "test/cuda/standins/ptx/Statement.h"

#include <cstring>

namespace dtc::standin::ptx {
namespace {

Address addressOf(const Instruction &instruction, Warp &warp, unsigned lane, unsigned which = 0) {
  return warp[instruction.in[which]][lane] + instruction.offsets[which];
}

template <typename Element>
void load(const Instruction &instruction, Warp &warp, Lanes lanes) {
  forEachLane(lanes, [&](unsigned lane) {
    const Range range{addressOf(instruction, warp, lane), instruction.outCount * sizeof(Element)};
    const std::byte *bytes =
        warp.spaces->access(warp, lane, instruction.space, range, Access{instruction.mode});
    for (unsigned i = 0; i < instruction.outCount; ++i) {
      Element element = 0;
      std::memcpy(&element, bytes + i * sizeof element, sizeof element);
      warp[instruction.out[i]][lane] =
          instruction.type.isSigned() ? signExtend(element, 8 * sizeof element) : element;
    }
  });
}

template <typename Element>
void store(const Instruction &instruction, Warp &warp, Lanes lanes) {
  const unsigned count = instruction.inCount - 1;
  forEachLane(lanes, [&](unsigned lane) {
    std::array<Element, 4> elements{};
    for (unsigned i = 0; i < count; ++i)
      elements[i] = warp[instruction.in[i + 1]][lane];
    const Range range{addressOf(instruction, warp, lane), count * sizeof(Element)};
    std::memcpy(warp.spaces->access(warp, lane, instruction.space, range, Access::Write, &elements),
                &elements, range.bytes);
  });
}

/// Takes what loads and stores share, and returns the number of elements.
unsigned takeTransfer(Statement &s) {
  s.instruction.space = s.takeSpace();
  s.instruction.type = s.takeType();
  // Hints to the caches.
  s.takeAny({"volatile", "weak"});
  s.takeAny({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  s.takeAny({"L1::evict_normal", "L1::evict_first", "L1::evict_last", "L1::no_allocate"});
  s.takeAny({"L2::64B", "L2::128B", "L2::256B"});
  const unsigned count = 1U << (s.takeAny({"v2", "v4"}) + 1);
  s.check(s.instruction.type.bytes() > 0 && count * s.instruction.type.bytes() <= 16);
  return count;
}

void decodeLoad(Statement &s) {
  constexpr Handler kByWidth[] = {load<std::uint8_t>, load<std::uint16_t>, load<std::uint32_t>,
                                  load<std::uint64_t>};
  const unsigned count = takeTransfer(s);
  s.instruction.mode = static_cast<std::uint8_t>(s.take("nc") ? Access::ReadOnly : Access::Read);
  s.check(s.output() == count);
  s.address();
  s.instruction.run = kByWidth[std::countr_zero(s.instruction.type.bytes())];
}

void decodeStore(Statement &s) {
  constexpr Handler kByWidth[] = {store<std::uint8_t>, store<std::uint16_t>, store<std::uint32_t>,
                                  store<std::uint64_t>};
  const unsigned count = takeTransfer(s);
  s.address();
  s.check(s.input() == count);
  s.instruction.run = kByWidth[std::countr_zero(s.instruction.type.bytes())];
}

Word moveAddress(Inputs x) { return x.a + x.instruction.offsets[0]; }

void decodeAddressConversion(Statement &s) {
  const bool leavesGeneric = s.take("to");
  const auto base = static_cast<std::int64_t>(genericBase(s.takeSpace()));
  s.instruction.offsets[0] = leavesGeneric ? -base : base;
  plain<1>(s);
  s.check(s.instruction.type.bits == 64);
}

void atomic(const Instruction &instruction, Warp &warp, Lanes lanes) {
  const Type type = instruction.type;
  // Downwards in every other warp: no order among lanes is promised.
  const unsigned flip = (warp.index + warp.block) % 2 ? 0 : kWarpSize - 1;
  forEachLane(flip ? __builtin_bitreverse32(lanes) : lanes, [&](unsigned turn) {
    const unsigned lane = turn ^ flip;
    const Range range{addressOf(instruction, warp, lane), type.bytes()};
    std::byte *bytes = warp.spaces->access(warp, lane, instruction.space, range, Access::Atomic);
    Word old = 0;
    std::memcpy(&old, bytes, range.bytes);
    const Word b = zeroExtend(warp[instruction.in[1]][lane], type.bits);
    const bool isLess =
        type.isSigned() ? signExtend(old, type.bits) < signExtend(b, type.bits) : old < b;
    const Word results[] = {old + b,
                            isLess ? old : b,
                            isLess ? b : old,
                            old & b,
                            old | b,
                            old ^ b,
                            b,
                            isLess ? old + 1 : 0,
                            old == 0 || old > b ? b : old - 1,
                            old == b ? warp[instruction.in[2]][lane] : old};
    std::memcpy(bytes, &results[instruction.mode], range.bytes);
    if (instruction.outCount)
      warp[instruction.out[0]][lane] = old;
  });
}

void decodeAtomic(Statement &s) {
  s.instruction.space = s.takeSpace();
  s.instruction.type = s.takeType();
  require(!s.instruction.type.isFloat(), "float-atomic",
          {"line ", s.instruction.line, ": its result would depend on the order of threads"});
  s.take("relaxed");
  s.takeAny({"cta", "gpu", "sys"});
  s.instruction.mode =
      s.takeOne({"add", "min", "max", "and", "or", "xor", "exch", "inc", "dec", "cas"});
  if (s.opcode == "atom")
    s.check(s.output() == 1);
  s.address();
  const bool compares = s.instruction.mode == 9;
  s.inputs(compares ? 2 : 1);
}

void startCopy(const Instruction &instruction, Warp &warp, Lanes lanes) {
  forEachLane(lanes, [&](unsigned lane) {
    AsyncCopy copy{addressOf(instruction, warp, lane), instruction.mode,
                   warp.committedGroups[lane]};
    const Address source = addressOf(instruction, warp, lane, 1);
    const Word wanted = zeroExtend(warp[instruction.in[2]][lane], 32);
    if (wanted > copy.bytes)
      warp.fail("bounds", lane, {"it reads ", wanted, " bytes for a copy of ", copy.bytes});
    if (wanted > 0 && source % copy.bytes != 0)
      warp.fail("alignment", lane, {"the source is not aligned to ", copy.bytes, " bytes"});
    // The rest of the target gets zeros.
    const unsigned step = wanted == copy.bytes ? copy.bytes : 1;
    for (unsigned at = 0; at < wanted; at += step)
      std::memcpy(&copy.data[at],
                  warp.spaces->access(warp, lane, Space::Global, {source + at, step}, Access::Read),
                  step);
    warp.spaces->access(warp, lane, Space::Shared, {copy.target, copy.bytes}, Access::Depart);
    warp.copies[lane].push_back(copy);
  });
}

void commitCopies(const Instruction &, Warp &warp, Lanes lanes) {
  forEachLane(lanes, [&](unsigned lane) { ++warp.committedGroups[lane]; });
}

/// Lands all but the last `mode` groups.
void awaitCopies(const Instruction &instruction, Warp &warp, Lanes lanes) {
  forEachLane(lanes, [&](unsigned lane) {
    std::erase_if(warp.copies[lane], [&](const AsyncCopy &copy) {
      if (copy.group + instruction.mode >= warp.committedGroups[lane])
        return false;
      const Range target{copy.target, copy.bytes};
      std::memcpy(warp.spaces->access(warp, lane, Space::Shared, target, Access::Land), &copy.data,
                  copy.bytes);
      return true;
    });
  });
}

void awaitAllCopies(const Instruction &instruction, Warp &warp, Lanes lanes) {
  commitCopies(instruction, warp, lanes);
  awaitCopies(instruction, warp, lanes);
}

void decodeCopy(Statement &s) {
  constexpr Handler kForms[] = {startCopy, startCopy, commitCopies, awaitCopies, awaitAllCopies};
  Instruction &instruction = s.instruction;
  s.check(s.take("async"));
  const int form = s.takeOne({"cg", "ca", "commit_group", "wait_group", "wait_all"});
  instruction.run = kForms[form];
  if (instruction.run == awaitCopies)
    instruction.mode = s.literal();
  if (instruction.run != startCopy)
    return;

  s.check(s.take("global") && s.takeSpace() == Space::Shared);
  s.takeAny({"L2::64B", "L2::128B", "L2::256B"});
  instruction.space = Space::Shared;
  s.address();
  s.address();
  const std::uint64_t bytes = s.literal();
  s.check(bytes == 16 || (form == 1 && (bytes == 4 || bytes == 8)));
  instruction.mode = bytes;
  if (s.hasOperand())
    s.inputs(1);
  else
    s.addInput(s.names.constant(bytes));
}

constexpr Opcode kOpcodes[] = {
    {"ld", decodeLoad},
    {"st", decodeStore},
    {"cvta", decodeAddressConversion, lanewise<moveAddress>},
    {"atom", decodeAtomic, atomic},
    {"red", decodeAtomic, atomic},
    {"cp", decodeCopy},
};

} // namespace

std::span<const Opcode> memoryOpcodes() { return kOpcodes; }

} // namespace dtc::standin::ptx
