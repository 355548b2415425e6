// Instructions in which lanes trade values. The last input of each is the mask of those that must.
#include "test/cuda/standins/core/Poison.h"
#include "test/cuda/standins/ptx/Spaces.h"
#include "test/cuda/standins/ptx/Statement.h"

#include <cstring>

namespace dtc::standin::ptx {
namespace {

Lanes membersOf(const Instruction &instruction, Warp &warp, unsigned lane) {
  return warp[instruction.in[instruction.inCount - 1]][lane] & warp.present;
}

void takeTogether(Statement &s) {
  s.check(s.take("sync"));
  s.instruction.flow = Flow::Together;
}

enum Direction : std::uint8_t { Up, Down, Butterfly, Index };

void shuffle(const Instruction &instruction, Warp &warp, Lanes lanes) {
  const Register values = warp[instruction.in[0]];
  forEachLane(lanes, [&](unsigned lane) {
    const int self = static_cast<int>(lane);
    const int b = static_cast<int>(warp[instruction.in[1]][lane] & 31);
    const int c = static_cast<int>(warp[instruction.in[2]][lane] & 0x1f1f);
    const int segmentMask = c >> 8;
    const int segment = self & segmentMask;
    const int bound = segment | (c & 31 & ~segmentMask);
    const int choices[] = {self - b, self + b, self ^ b, segment | (b & ~segmentMask)};
    const int wanted = choices[instruction.mode];
    const bool isInRange = instruction.mode == Up ? wanted >= bound : wanted <= bound;
    const int source = isInRange ? wanted : self;
    const bool tookPart = membersOf(instruction, warp, lane) >> source & 1;
    warp[instruction.out[0]][lane] = tookPart ? values[source] : kPoison;
    if (instruction.outCount == 2)
      warp[instruction.out[1]][lane] = isInRange;
  });
}

void decodeShuffle(Statement &s) {
  takeTogether(s);
  s.instruction.mode = s.takeOne({"up", "down", "bfly", "idx"});
  s.check(s.take("b32") && s.output() <= 2);
  s.inputs(4);
}

void vote(const Instruction &instruction, Warp &warp, Lanes lanes) {
  const Lanes truth = truthOf(warp[instruction.in[0]], instruction.negates);
  forEachLane(lanes, [&](unsigned lane) {
    const Lanes members = membersOf(instruction, warp, lane);
    const Lanes ayes = truth & members;
    const Word results[] = {ayes == members, ayes != 0, ayes == 0 || ayes == members, ayes};
    warp[instruction.out[0]][lane] = results[instruction.mode];
  });
}

void decodeVote(Statement &s) {
  takeTogether(s);
  s.instruction.mode = s.takeOne({"all", "any", "uni", "ballot"});
  plain<2>(s);
}

void match(const Instruction &instruction, Warp &warp, Lanes lanes) {
  const Register values = warp[instruction.in[0]];
  forEachLane(lanes, [&](unsigned lane) {
    Lanes equal = 0;
    forEachLane(membersOf(instruction, warp, lane), [&](unsigned other) {
      equal |= Lanes{zeroExtend(values[lane] ^ values[other], instruction.type.bits) == 0} << other;
    });
    warp[instruction.out[0]][lane] = equal;
  });
}

void decodeMatch(Statement &s) {
  takeTogether(s);
  s.check(s.take("any"));
  plain<2>(s);
}

void reduce(const Instruction &instruction, Warp &warp, Lanes lanes) {
  const Register values = warp[instruction.in[0]];
  forEachLane(lanes, [&](unsigned lane) {
    auto total = static_cast<std::int64_t>(extend(values[lane], instruction.type));
    forEachLane(membersOf(instruction, warp, lane) & ~(Lanes{1} << lane), [&](unsigned other) {
      const auto value = static_cast<std::int64_t>(extend(values[other], instruction.type));
      const std::int64_t results[] = {total + value, std::min(total, value), std::max(total, value),
                                      total & value, total | value,          total ^ value};
      total = results[instruction.mode];
    });
    warp[instruction.out[0]][lane] = total;
  });
}

void decodeReduce(Statement &s) {
  takeTogether(s);
  s.instruction.mode = s.takeOne({"add", "min", "max", "and", "or", "xor"});
  plain<2>(s);
}

/// Lane l holds the pair at row l / 4 and columns 2 (l mod 4) and the next, of an 8 x 8 tile.
struct PairPlace {
  explicit PairPlace(unsigned lane) : row(lane / 4), column(2 * (lane % 4)) {}

  unsigned row;
  unsigned column;
};

void requireWholeWarp(const Warp &warp, Lanes lanes) {
  if (lanes != kAllLanes)
    warp.fail("warp-mask", 0, {"a matrix instruction needs all 32 lanes"});
}

void loadMatrices(const Instruction &instruction, Warp &warp, Lanes lanes) {
  requireWholeWarp(warp, lanes);
  std::uint16_t tiles[4][8][8];
  for (unsigned lane = 0; lane < 8U * instruction.outCount; ++lane) {
    const Range row{warp[instruction.in[0]][lane] + instruction.offsets[0], 16};
    if (instruction.space == Space::Generic && row.begin >> 32 != genericBase(Space::Shared) >> 32)
      warp.fail("address-space", lane, {"ldmatrix reads only shared memory"});
    std::memcpy(tiles[lane / 8][lane % 8],
                warp.spaces->access(warp, lane, instruction.space, row, Access::Read), row.bytes);
  }
  const bool transposes = instruction.mode;
  for (unsigned i = 0; i < instruction.outCount; ++i) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const auto [g, c] = PairPlace(lane);
      const auto &tile = tiles[i];
      warp[instruction.out[i]][lane] = transposes ? Word{tile[c + 1][g]} << 16 | tile[c][g]
                                                  : Word{tile[g][c + 1]} << 16 | tile[g][c];
    }
  }
}

void decodeLoadMatrices(Statement &s) {
  takeTogether(s);
  s.check(s.take("aligned") && s.take("m8n8") && s.take("b16"));
  s.instruction.mode = s.take("trans");
  s.instruction.space = s.takeSpace();
  s.check(s.output() == 1U << s.takeOne({"x1", "x2", "x4"}));
  s.address();
  s.addInput(s.names.constant(kAllLanes));
}

/// Sums in double and rounds once. How tensor cores round is not specified.
void multiplyMatrices(const Instruction &instruction, Warp &warp, Lanes lanes) {
  requireWholeWarp(warp, lanes);
  const Half format = instruction.sourceType.half();
  double a[16][16];
  double b[16][8];
  double sums[16][8];
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const auto [g, c] = PairPlace(lane);
    const auto input = [&](unsigned i) { return warp[instruction.in[i]][lane]; };
    for (unsigned half = 0; half < 2; ++half) {
      for (unsigned i = 0; i < 4; ++i)
        a[g + 8 * (i % 2)][c + half + 8 * (i / 2)] = widen(input(i) >> 16 * half, format);
      for (unsigned i = 0; i < 2; ++i) {
        b[c + half + 8 * i][g] = widen(input(4 + i) >> 16 * half, format);
        sums[g + 8 * i][c + half] = asFloat(input(6 + 2 * i + half));
      }
    }
  }
  for (unsigned row = 0; row < 16; ++row)
    for (unsigned k = 0; k < 16; ++k)
      for (unsigned column = 0; column < 8; ++column)
        sums[row][column] += a[row][k] * b[k][column];
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const auto [g, c] = PairPlace(lane);
    for (unsigned i = 0; i < 4; ++i)
      warp[instruction.out[i]][lane] = asWord(static_cast<float>(sums[g + 8 * (i / 2)][c + i % 2]));
  }
}

void decodeMultiplyMatrices(Statement &s) {
  takeTogether(s);
  s.check(s.take("aligned") && s.take("m16n8k16") && s.take("row") && s.take("col"));
  s.check(s.take("f32") && s.take("f32"));
  const Type type = s.instruction.sourceType = s.takeType();
  s.check(type.isFloat() && type.bytes() == 2 && s.takeType().kind == type.kind);
  s.check(s.output() == 4 && s.input() == 4 && s.input() == 2 && s.input() == 4);
  s.addInput(s.names.constant(kAllLanes));
}

constexpr Opcode kOpcodes[] = {
    {"shfl", decodeShuffle, shuffle},
    {"vote", decodeVote, vote},
    {"match", decodeMatch, match},
    {"redux", decodeReduce, reduce},
    {"ldmatrix", decodeLoadMatrices, loadMatrices},
    {"mma", decodeMultiplyMatrices, multiplyMatrices},
};

} // namespace

std::span<const Opcode> warpOpcodes() { return kOpcodes; }

} // namespace dtc::standin::ptx
