// Arithmetic on integers. Each handler serves every width.
#include "test/cuda/standins/core/Poison.h"
#include "test/cuda/standins/ptx/Statement.h"
#include "test/cuda/standins/ptx/Warp.h"

namespace dtc::standin::ptx {
namespace {

using Wide = __int128;

enum Part : std::uint8_t { Low, High, Whole };

Wide valueOf(Word word, Type type) {
  return type.isSigned() ? Wide{signExtend(word, type.bits)} : Wide{zeroExtend(word, type.bits)};
}

Word highProduct(Inputs x) {
  return static_cast<unsigned __int128>(valueOf(x.a, x.type)) * valueOf(x.b, x.type) >> x.type.bits;
}

Word sum(Inputs x) { return x.a + x.b; }
Word difference(Inputs x) { return x.a - x.b; }
Word lowProduct(Inputs x) { return x.a * x.b; }
Word wholeProduct(Inputs x) { return extend(x.a, x.type) * extend(x.b, x.type); }
Word lowProductSum(Inputs x) { return x.a * x.b + x.c; }
Word highProductSum(Inputs x) { return highProduct(x) + x.c; }
Word wholeProductSum(Inputs x) { return wholeProduct(x) + x.c; }
Word negative(Inputs x) { return -x.a; }
Word absolute(Inputs x) { return signExtend(x.a, x.type.bits) < 0 ? -x.a : x.a; }
Word minimum(Inputs x) { return std::min(valueOf(x.a, x.type), valueOf(x.b, x.type)); }
Word maximum(Inputs x) { return std::max(valueOf(x.a, x.type), valueOf(x.b, x.type)); }

// Dividing by zero gives an unspecified value, and no fault.
Word quotient(Inputs x) {
  const Wide divisor = valueOf(x.b, x.type);
  return divisor ? static_cast<Word>(valueOf(x.a, x.type) / divisor) : kPoison;
}

Word remainder(Inputs x) {
  const Wide divisor = valueOf(x.b, x.type);
  return divisor ? static_cast<Word>(valueOf(x.a, x.type) % divisor) : kPoison;
}

enum Carrying : std::uint8_t { Add, Subtract, MultiplyAdd };

/// The carry is the last input, and the second output.
void withCarry(const Instruction &instruction, Warp &warp, Lanes lanes) {
  const Type type = instruction.type;
  forEachLane(lanes, [&](unsigned lane) {
    Word a = warp[instruction.in[0]][lane];
    Word b = warp[instruction.in[1]][lane];
    if (instruction.mode == MultiplyAdd) {
      a = instruction.secondMode == High ? highProduct({instruction, type, a, b, 0, 0}) : a * b;
      b = warp[instruction.in[2]][lane];
    }
    const Wide carry = warp[instruction.in[instruction.inCount - 1]][lane] & 1;
    const Wide second = zeroExtend(b, type.bits) + carry;
    const Wide total = zeroExtend(a, type.bits) + (instruction.mode == Subtract ? -second : second);
    warp[instruction.out[0]][lane] = total;
    if (instruction.outCount == 2)
      warp[instruction.out[1]][lane] = total >> type.bits & 1;
  });
}

void takeCarry(Statement &s, Carrying kind) {
  const bool readsCarry = s.opcode.ends_with('c');
  const bool writesCarry = s.take("cc");
  if (!readsCarry && !writesCarry)
    return;
  s.check(s.instruction.secondMode != Whole);
  s.instruction.mode = kind;
  s.instruction.run = withCarry;
  s.addInput(readsCarry ? s.names.carry() : s.names.constant(0));
  if (writesCarry)
    s.addOutput(s.names.carry());
}

void decodeSum(Statement &s) {
  plain<2>(s);
  takeCarry(s, s.opcode.starts_with("add") ? Add : Subtract);
}

void decodeProduct(Statement &s) {
  constexpr Handler kParts[] = {lanewise<lowProduct>, lanewise<highProduct>,
                                lanewise<wholeProduct>};
  plain<2>(s);
  s.instruction.run = kParts[s.takeOne({"lo", "hi", "wide"})];
}

void decodeProductSum(Statement &s) {
  constexpr Handler kParts[] = {lanewise<lowProductSum>, lanewise<highProductSum>,
                                lanewise<wholeProductSum>};
  plain<3>(s);
  s.instruction.secondMode = s.takeOne({"lo", "hi", "wide"});
  s.instruction.run = kParts[s.instruction.secondMode];
  takeCarry(s, MultiplyAdd);
}

constexpr Opcode kOpcodes[] = {
    {"add", decodeSum, lanewise<sum>},
    {"addc", decodeSum},
    {"sub", decodeSum, lanewise<difference>},
    {"subc", decodeSum},
    {"mul", decodeProduct},
    {"mad", decodeProductSum},
    {"madc", decodeProductSum},
    {"div", plain<2>, lanewise<quotient>},
    {"rem", plain<2>, lanewise<remainder>},
    {"neg", plain<1>, lanewise<negative>},
    {"abs", plain<1>, lanewise<absolute>},
    {"min", plain<2>, lanewise<minimum>},
    {"max", plain<2>, lanewise<maximum>},
};

} // namespace

std::span<const Opcode> integerOpcodes() { return kOpcodes; }

} // namespace dtc::standin::ptx
