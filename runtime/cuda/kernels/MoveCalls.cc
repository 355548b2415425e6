#include "runtime/cuda/kernels/MakeCall.h"

#include <bit>

namespace dtc::runtime::gpu {
namespace {

using Entry = MoveParameter::Entry;

/// Its items are the move's elements.
Entry entryOf(const Move &move) {
  const auto &[outer, inner] = move.loops;
  return {.to = move.to,
          .from = move.from,
          .length = move.length,
          .innerCount = inner.count,
          .items = outer.count * inner.count * move.length,
          .toStrides = {outer.toStride, inner.toStride},
          .fromStrides = {outer.fromStride, inner.fromStride}};
}

/// Its items are as wide as the alignment of every run allows.
Entry copyOf(Move move, std::int64_t width) {
  std::uint64_t bits = format::kGpuAccessBytes | move.to | move.from | (move.length * width);
  for (const Move::Loop &loop : move.loops)
    bits |= (loop.toStride * width) | (loop.fromStride * width);
  const int itemBytes = 1 << std::countr_zero(bits);
  const auto rescale = [&](std::int64_t &elements) { elements = elements * width / itemBytes; };
  rescale(move.length);
  for (Move::Loop &loop : move.loops) {
    rescale(loop.toStride);
    rescale(loop.fromStride);
  }
  Entry entry = entryOf(move);
  entry.itemBytes = itemBytes;
  return entry;
}

} // namespace

Calls callsFor(std::span<const Move> moves, format::ElementType to, format::ElementType from) {
  Calls calls;
  while (!moves.empty()) {
    MoveParameter p{};
    if (to != from) {
      p.to = format::toPrecision(to);
      p.from = format::toPrecision(from);
    }
    std::int64_t blocks = 0;
    for (; !moves.empty() && p.count < kMovesPerLaunch; moves = moves.subspan(1)) {
      Entry &entry = p.entries[p.count++];
      entry = to == from ? copyOf(moves.front(), static_cast<std::int64_t>(format::byteWidth(to)))
                         : entryOf(moves.front());
      entry.firstBlock = static_cast<unsigned>(blocks);
      blocks += divideUp(entry.items, kMoveItems);
    }
    addCall(calls, Module::Moves, "move", {blocks}, p);
  }
  return calls;
}

Calls callsFor(const format::TapeCopyT &copy, const format::Slot &slot, const Memory &memory) {
  Move move{.to = memory.at(copy.tape), .from = memory.at(copy.value), .length = copy.entry_bytes};
  Move::Loop &rows = move.loops.front();
  rows = {format::resolve(copy.rows, slot), copy.entries * copy.entry_bytes, copy.entry_bytes};
  if (!copy.to_tape) {
    std::swap(move.to, move.from);
    std::swap(rows.toStride, rows.fromStride);
  }
  const TapeParameter p{.move = copyOf(move, 1),
                        .toTape = copy.to_tape,
                        .entries = copy.entries,
                        .index = memory.at(copy.index),
                        .fault = memory.fault};
  Calls calls;
  addCall(calls, Module::Moves, "copyTape", {divideUp(p.move.items, kMoveItems)}, p);
  return calls;
}

void Fault::check() const {
  if (entries >= 0)
    throw Error(std::format("a loop's tape has {} entries, and none at index {}", entries, index));
}

Calls callsFor(const Combine &combine) {
  const bool isDouble = combine.type == format::ElementType::F64;
  Calls calls;
  addCall(
      calls, Module::Moves, "combine", {divideUp(combine.count, kThreads)},
      CombineParameter{.isDouble = isDouble,
                       .precision = isDouble ? Precision::F32 : format::toPrecision(combine.type),
                       .max = combine.max,
                       .ranks = combine.ranks,
                       .count = combine.count,
                       .to = combine.to,
                       .terms = combine.terms});
  return calls;
}

} // namespace dtc::runtime::gpu
