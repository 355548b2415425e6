// Logic, shifts and bit fields.
#include "test/cuda/standins/ptx/Statement.h"
#include "test/cuda/standins/ptx/Warp.h"

namespace dtc::standin::ptx {
namespace {

constexpr Word kOnes = ~Word{0};

Word lowBits(Word count) { return count >= 64 ? kOnes : (Word{1} << count) - 1; }

Word both(Inputs x) { return x.a & x.b; }
Word either(Inputs x) { return x.a | x.b; }
Word differing(Inputs x) { return x.a ^ x.b; }
Word inverse(Inputs x) { return ~x.a; }
Word isZero(Inputs x) { return zeroExtend(x.a, x.type.bits) == 0; }
Word countOnes(Inputs x) { return std::popcount(zeroExtend(x.a, x.type.bits)); }
Word leadingZeros(Inputs x) { return x.type.bits - std::bit_width(zeroExtend(x.a, x.type.bits)); }
Word reversed(Inputs x) { return __builtin_bitreverse64(x.a) >> (64 - x.type.bits); }

Word byTable(Inputs x) {
  Word result = 0;
  for (unsigned row = 0; row < 8; ++row)
    if (x.d >> row & 1)
      result |= (row & 4 ? x.a : ~x.a) & (row & 2 ? x.b : ~x.b) & (row & 1 ? x.c : ~x.c);
  return result;
}

// A shift by the width or more moves everything out.
Word shiftLeft(Inputs x) {
  const Word count = zeroExtend(x.b, 32);
  return count < 64 ? x.a << count : 0;
}

Word shiftRight(Inputs x) {
  const Word count = zeroExtend(x.b, 32);
  if (x.type.isSigned())
    return signExtend(x.a, x.type.bits) >> std::min<Word>(count, 63);
  return count < 64 ? zeroExtend(x.a, x.type.bits) >> count : 0;
}

Word funnelShift(Inputs x) {
  const bool clamps = x.instruction.secondMode;
  const bool goesRight = x.instruction.mode;
  const Word count = clamps ? std::min<Word>(zeroExtend(x.c, 32), 32) : x.c & 31;
  const Word joined = x.b << 32 | zeroExtend(x.a, 32);
  return goesRight ? joined >> count : joined << count >> 32;
}

void decodeFunnelShift(Statement &s) {
  plain<3>(s);
  s.instruction.mode = s.takeOne({"l", "r"});
  s.instruction.secondMode = s.takeOne({"wrap", "clamp"});
}

Word highestBit(Inputs x) {
  const Word value = extend(x.a, x.type);
  const int position = std::bit_width(x.type.isSigned() && value >> 63 ? ~value : value) - 1;
  const bool givesShift = x.instruction.mode;
  return givesShift && position >= 0 ? x.type.bits - 1 - position : position;
}

void decodeHighestBit(Statement &s) {
  plain<1>(s);
  s.instruction.mode = s.take("shiftamt");
}

Word extractField(Inputs x) {
  const Word length = x.c & 255;
  if (length == 0)
    return 0;
  const Word field = shiftRight({x.instruction, x.type, x.a, x.b & 255, 0, 0});
  return extend(field, {x.type.kind, static_cast<std::uint8_t>(std::min<Word>(length, 64))});
}

Word insertField(Inputs x) {
  const Word position = x.c & 255;
  if (position >= 64)
    return x.b;
  const Word field = lowBits(x.d & 255) << position;
  return (x.b & ~field) | (x.a << position & field);
}

Word permuteBytes(Inputs x) {
  const Word joined = x.b << 32 | zeroExtend(x.a, 32);
  Word result = 0;
  for (unsigned i = 0; i < 4; ++i) {
    const Word choice = x.c >> 4 * i;
    const Word byte = joined >> 8 * (choice & 7) & 255;
    result |= (choice & 8 ? (byte >> 7) * 255 : byte) << 8 * i;
  }
  return result;
}

constexpr Opcode kOpcodes[] = {
    {"and", plain<2>, lanewise<both>},
    {"or", plain<2>, lanewise<either>},
    {"xor", plain<2>, lanewise<differing>},
    {"not", plain<1>, lanewise<inverse>},
    {"cnot", plain<1>, lanewise<isZero>},
    {"lop3", plain<4>, lanewise<byTable>},
    {"shl", plain<2>, lanewise<shiftLeft>},
    {"shr", plain<2>, lanewise<shiftRight>},
    {"shf", decodeFunnelShift, lanewise<funnelShift>},
    {"popc", plain<1>, lanewise<countOnes>},
    {"clz", plain<1>, lanewise<leadingZeros>},
    {"brev", plain<1>, lanewise<reversed>},
    {"bfind", decodeHighestBit, lanewise<highestBit>},
    {"bfe", plain<3>, lanewise<extractField>},
    {"bfi", plain<4>, lanewise<insertField>},
    {"prmt", plain<3>, lanewise<permuteBytes>},
};

} // namespace

std::span<const Opcode> bitOpcodes() { return kOpcodes; }

} // namespace dtc::standin::ptx
