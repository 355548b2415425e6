// What a handler works on.
#pragma once

#include "test/cuda/standins/core/Report.h"
#include "test/cuda/standins/ptx/Program.h"

namespace dtc::standin::ptx {

/// Bits above a value's type are junk, so a handler extends what it reads where they matter.
using Word = std::uint64_t;
using Register = std::array<Word, kWarpSize>;

class Spaces;

/// A cp.async that has read its source and has not yet landed.
struct AsyncCopy {
  Address target = 0;
  unsigned bytes = 0;
  std::uint64_t group = 0;
  std::array<std::byte, 16> data{};
};

/// What the threads of a block brought to a barrier.
struct Tally {
  unsigned threads = 0;
  unsigned votes = 0;
};

struct Warp {
  /// Lanes that are at one place in the code.
  struct Path {
    std::uint32_t position = 0;
    Lanes lanes = 0;
    bool isWaiting = false;
  };

  Register &operator[](Slot slot) { return registers[slot]; }

  /// Says which thread broke the rule, and on which line.
  [[noreturn]] void fail(std::string_view rule, unsigned lane, Pieces message) const;

  Register *registers = nullptr;
  Spaces *spaces = nullptr;
  const Instruction *current = nullptr;
  std::uint64_t block = 0;
  unsigned index = 0;
  /// The last warp of a block may lack some lanes.
  Lanes present = 0;
  Lanes live = 0;
  std::vector<Path> paths;
  Tally tally;

  std::array<std::vector<AsyncCopy>, kWarpSize> copies;
  std::array<std::uint64_t, kWarpSize> committedGroups{};
};

/// Runs until every lane has ended or waits at a block's barrier.
void runWarp(const Kernel &kernel, Warp &warp);

template <typename Visit>
[[gnu::always_inline]] inline void forEachLane(Lanes lanes, Visit visit) {
  for (; lanes; lanes &= lanes - 1)
    visit(static_cast<unsigned>(std::countr_zero(lanes)));
}

/// The lanes in which a predicate holds.
inline Lanes truthOf(const Register &predicate, bool isNegated) {
  Lanes lanes = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    lanes |= static_cast<Lanes>(predicate[lane] & 1) << lane;
  return isNegated ? ~lanes : lanes;
}

inline Word zeroExtend(Word value, unsigned bits) { return value << (64 - bits) >> (64 - bits); }

inline std::int64_t signExtend(Word value, unsigned bits) {
  return static_cast<std::int64_t>(value << (64 - bits)) >> (64 - bits);
}

inline Word extend(Word value, Type type) {
  return type.isSigned() ? signExtend(value, type.bits) : zeroExtend(value, type.bits);
}

inline float asFloat(Word value) { return std::bit_cast<float>(static_cast<std::uint32_t>(value)); }

/// NaN has one pattern, as on the device.
inline Word asWord(float value) {
  return std::isnan(value) ? 0x7fffffff : std::bit_cast<std::uint32_t>(value);
}

inline float flushed(float value) {
  return std::abs(value) < 0x1p-126F ? std::copysign(0.0F, value) : value;
}

/// A float of any type. For a pair, its first.
inline double realOf(Word value, Type type, bool flushes) {
  if (type.bits == 32)
    return flushes ? flushed(asFloat(value)) : asFloat(value);
  return type.bits == 64 ? std::bit_cast<double>(value) : widen(value, type.half());
}

/// One lane's inputs. Those that the instruction lacks are junk.
struct Inputs {
  const Instruction &instruction;
  Type type;
  Word a, b, c, d;
};

/// The handler for `Word Function(Inputs)`, which gives a lane's one result.
template <auto Function>
void lanewise(const Instruction &instruction, Warp &warp, Lanes lanes) {
  const Register &a = warp[instruction.in[0]], &b = warp[instruction.in[1]];
  const Register &c = warp[instruction.in[2]], &d = warp[instruction.in[3]];
  Register &result = warp[instruction.out[0]];
  const Type type = instruction.type;
  forEachLane(lanes, [&](unsigned lane) {
    result[lane] = Function(Inputs{instruction, type, a[lane], b[lane], c[lane], d[lane]});
  });
}

} // namespace dtc::standin::ptx
