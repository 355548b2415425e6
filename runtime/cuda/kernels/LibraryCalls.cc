#include "runtime/cuda/kernels/MakeCall.h"

#include <algorithm>
#include <bit>

namespace dtc::runtime::gpu {

Calls callsFor(const format::MatmulT &matmul, const format::Slot &slot, const Memory &memory,
               std::optional<format::ElementType> resultType) {
  if (matmul.batch.size() > kMaxBatchLoops)
    throw InputError(std::format("invalid program: it has a product within {} batch loops",
                                 matmul.batch.size()));
  const auto describe = [&](const format::Matrix &matrix) {
    return MatrixParameter{memory.at(matrix.offset()), matrix.row_stride(), matrix.column_stride()};
  };
  MatmulParameter p{.precision = format::toPrecision(matmul.type),
                    .resultPrecision = format::toPrecision(resultType.value_or(matmul.type)),
                    .m = format::resolve(matmul.m, slot),
                    .n = format::resolve(matmul.n, slot),
                    .k = format::resolve(matmul.k, slot),
                    .a = describe(matmul.a),
                    .b = describe(matmul.b),
                    .c = describe(matmul.c)};
  if (matmul.accumulate)
    p.addend = p.c;
  else if (matmul.bias >= 0)
    p.addend = {memory.at(matmul.bias), 0, 1};
  std::int64_t blocks = divideUp(p.m, kTile) * divideUp(p.n, kTile);
  for (const format::BatchLoop &loop : matmul.batch) {
    const std::int64_t count = format::resolve(loop.extent(), slot);
    p.loops[p.loopCount++] = {count, loop.a_stride(), loop.b_stride(), loop.c_stride()};
    blocks *= count;
  }
  Calls calls;
  addCall(calls, Module::Matmul, "matmul", {blocks, kTileThreads}, p);
  return calls;
}

Calls callsFor(const format::ScatterAddT &scatter, const format::Slot &slot, const Memory &memory) {
  // Every owner reads all the indices, so each should have some work to show for that.
  constexpr std::int64_t kUpdatesPerOwner = 32;
  constexpr std::int64_t kMaxOwners = 512;
  const std::int64_t count = format::resolve(scatter.count, slot);
  const auto owners = static_cast<int>(std::bit_floor<std::uint64_t>(
      std::min({divideUp(count, kUpdatesPerOwner), scatter.destination_rows, kMaxOwners})));
  Calls calls;
  addCall(calls, Module::Indexing, "scatterAdd",
          {owners * divideUp(scatter.width, kScatterColumns), kWarp},
          ScatterParameter{.count = count,
                           .width = scatter.width,
                           .rows = scatter.destination_rows,
                           .skippedIndex = scatter.skipped_index,
                           .owners = owners,
                           .indices = memory.at(scatter.indices),
                           .updates = memory.at(scatter.updates),
                           .destination = memory.at(scatter.destination)});
  return calls;
}

Calls callsFor(const format::TopKT &topK, const format::Slot &, const Memory &memory) {
  constexpr std::int64_t kMinPartLength = 4096;
  if (topK.count == 0)
    return {};
  const std::int64_t length =
      std::max(divideUp(divideUp(topK.count, kMaxTopKParts), kThreads) * kThreads, kMinPartLength);
  TopKParameter p{.count = topK.count,
                  .partLength = length,
                  .parts = static_cast<int>((topK.count + length - 1) / length),
                  .values = memory.at(topK.values),
                  .k = memory.at(topK.k),
                  .mask = memory.at(topK.mask),
                  .workspace = memory.workspace};
  Calls calls;
  for (p.shift = 32 - kDigitBits; p.shift >= 0; p.shift -= kDigitBits) {
    addCall(calls, Module::Indexing, "topKCount", {p.parts}, p);
    addCall(calls, Module::Indexing, "topKChoose", {1}, p);
  }
  addCall(calls, Module::Indexing, "topKMark", {p.parts}, p);
  return calls;
}

std::uint64_t workspaceBytes(const format::TopKT &, const format::Slot &) {
  return sizeof(TopKWorkspace);
}

} // namespace dtc::runtime::gpu
