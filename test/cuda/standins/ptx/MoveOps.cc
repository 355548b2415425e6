// Moves, comparisons, selections and conversions.
#include "test/cuda/standins/ptx/Statement.h"
#include "test/cuda/standins/ptx/Warp.h"

namespace dtc::standin::ptx {
namespace {

Word same(Inputs x) { return x.a; }
Word select(Inputs x) { return x.c & 1 ? x.a : x.b; }

Word pack(Inputs x) {
  if (x.instruction.inCount == 2)
    return x.b << x.type.bits / 2 | zeroExtend(x.a, x.type.bits / 2);
  const unsigned bits = x.type.bits / 4;
  return ((x.d << bits | zeroExtend(x.c, bits)) << bits | zeroExtend(x.b, bits)) << bits |
         zeroExtend(x.a, bits);
}

void unpack(const Instruction &instruction, Warp &warp, Lanes lanes) {
  const unsigned bits = instruction.type.bits / instruction.outCount;
  forEachLane(lanes, [&](unsigned lane) {
    const Word whole = warp[instruction.in[0]][lane];
    for (unsigned i = 0; i < instruction.outCount; ++i)
      warp[instruction.out[i]][lane] = whole >> i * bits;
  });
}

void decodeMove(Statement &s) {
  s.instruction.type = s.takeType();
  const unsigned outputs = s.output();
  const unsigned inputs = s.input();
  s.check((outputs == 1 || inputs == 1) && std::has_single_bit(outputs * inputs) && inputs <= 4);
  s.instruction.run = outputs > 1 ? unpack : inputs > 1 ? lanewise<pack> : lanewise<same>;
}

void decodeSelect(Statement &s) {
  s.takeType();
  s.check(s.output() == 1);
  s.inputs(3);
}

// A comparison is the set of outcomes for which it holds.
enum Outcome : std::uint8_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

template <typename T>
unsigned outcomeOf(T a, T b) {
  return a < b ? Less : a == b ? Equal : a > b ? Greater : Unordered;
}

[[gnu::always_inline]] inline bool holds(const Instruction &instruction, Type type, Word a,
                                         Word b) {
  if (type.isFloat())
    return instruction.mode &
           outcomeOf(realOf(a, type, instruction.flushes), realOf(b, type, instruction.flushes));
  // With the sign bit flipped, signed values are in unsigned order.
  const Word flip = Word{type.isSigned()} << 63;
  a = (a << (64 - type.bits)) ^ flip;
  b = (b << (64 - type.bits)) ^ flip;
  return instruction.mode >> ((a >= b) + (a > b)) & 1;
}

Word compare(Inputs x) { return holds(x.instruction, x.type, x.a, x.b); }

/// With a second result, or a predicate to combine with.
void compareFully(const Instruction &instruction, Warp &warp, Lanes lanes) {
  forEachLane(lanes, [&](unsigned lane) {
    const Word a = warp[instruction.in[0]][lane];
    const Word b = warp[instruction.in[1]][lane];
    const bool c = (warp[instruction.in[2]][lane] & 1) != instruction.negates;
    const bool first = holds(instruction, instruction.type, a, b);
    const bool second =
        instruction.type.isPair ? holds(instruction, instruction.type, a >> 16, b >> 16) : !first;
    for (unsigned i = 0; i < instruction.outCount; ++i) {
      const bool result = i == 0 ? first : second;
      const bool combined[] = {result, result && c, result || c, result != c};
      warp[instruction.out[i]][lane] = combined[instruction.secondMode];
    }
  });
}

void decodeCompare(Statement &s) {
  Instruction &instruction = s.instruction;
  instruction.type = s.takeType();
  instruction.flushes = s.take("ftz");
  // In the order of their sets of outcomes, from 1.
  const int alias = s.takeAny({"lo", "eq", "ls", "hi", "ne", "hs"});
  instruction.mode = 1 + (alias >= 0 ? alias
                                     : s.takeOne({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan",
                                                  "ltu", "equ", "leu", "gtu", "neu", "geu"}));
  instruction.secondMode = s.takeAny({"and", "or", "xor"}) + 1;
  const unsigned outputs = s.output();
  s.inputs(instruction.secondMode ? 3 : 2);
  instruction.run = outputs == 1 && !instruction.secondMode ? lanewise<compare> : compareFully;
}

Word clampedTo(Type type, long double value) {
  const auto count = static_cast<long double>(Word{1} << (type.bits - 1)) * 2;
  const long double least = type.isSigned() ? -count / 2 : 0;
  value = std::clamp(value, least, least + count - 1);
  return value < 0 ? static_cast<std::int64_t>(value) : static_cast<Word>(value);
}

long double exactly(Word value, Type type) {
  if (type.isSigned())
    return static_cast<long double>(signExtend(value, type.bits));
  return static_cast<long double>(zeroExtend(value, type.bits));
}

Word integerFromInteger(Inputs x) { return extend(extend(x.a, x.instruction.sourceType), x.type); }

Word saturatedInteger(Inputs x) {
  return clampedTo(x.type, exactly(x.a, x.instruction.sourceType));
}

Word integerFromFloat(Inputs x) {
  const double value = realOf(x.a, x.instruction.sourceType, x.instruction.flushes);
  if (std::isnan(value))
    return x.type.bits == 64 || x.instruction.sourceType.bits == 64 ? Word{1} << (x.type.bits - 1)
                                                                    : 0;
  return clampedTo(x.type, std::rint(value));
}

template <typename Real>
Word roundedTo(const Instruction &instruction, Real value) {
  if (instruction.saturates)
    value = value > 0 ? std::min<Real>(value, 1) : 0;
  if (instruction.type.bits == 64)
    return std::bit_cast<Word>(static_cast<double>(value));
  if (instruction.type.bits == 16)
    return narrow(static_cast<double>(value), instruction.type.half());
  const auto single = static_cast<float>(value);
  return asWord(instruction.flushes ? flushed(single) : single);
}

Word floatFromInteger(Inputs x) {
  return roundedTo(x.instruction, exactly(x.a, x.instruction.sourceType));
}

Word floatFromFloat(Inputs x) {
  const Instruction &instruction = x.instruction;
  const auto convert = [&](Word word) {
    const double value = realOf(word, instruction.sourceType, instruction.flushes);
    const bool toIntegral = instruction.mode;
    return roundedTo(instruction, toIntegral ? std::rint(value) : value);
  };
  return x.type.isPair ? convert(x.a) << 16 | convert(x.b) : convert(x.a);
}

void decodeConvert(Statement &s) {
  constexpr std::int16_t kDirections[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  Instruction &instruction = s.instruction;
  const Type to = instruction.type = s.takeType();
  const Type from = instruction.sourceType = s.takeType();
  const int integral = s.takeAny({"rni", "rzi", "rmi", "rpi"});
  instruction.mode = integral >= 0;
  if (integral >= 0)
    instruction.rounding = kDirections[integral];
  else
    s.takeRounding();
  instruction.flushes = s.take("ftz");
  instruction.saturates = s.take("sat");
  s.check(s.output() == 1);
  s.inputs(to.isPair ? 2 : 1);

  if (to.isFloat())
    instruction.run = from.isFloat() ? lanewise<floatFromFloat> : lanewise<floatFromInteger>;
  else if (from.isFloat())
    instruction.run = lanewise<integerFromFloat>;
  else
    instruction.run =
        instruction.saturates ? lanewise<saturatedInteger> : lanewise<integerFromInteger>;
}

constexpr Opcode kOpcodes[] = {
    {"mov", decodeMove},
    {"selp", decodeSelect, lanewise<select>},
    {"setp", decodeCompare},
    {"cvt", decodeConvert},
};

} // namespace

std::span<const Opcode> moveOpcodes() { return kOpcodes; }

} // namespace dtc::standin::ptx
