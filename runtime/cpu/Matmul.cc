// Chooses who computes a product, and cuts it among the threads.
#include "runtime/cpu/Commands.h"
#include "runtime/format/Sizes.h"

#include <algorithm>
#include <limits>

namespace dtc::runtime {
namespace {

constexpr double kMultiplyAddsWorthOneDnn = 1 << 22;

/// The product at one trip through the batch loops.
Product productAt(const Pages &arena, const format::MatmulT &matmul, const format::Slot &slot,
                  std::int64_t trip) {
  const Precision precision = format::toPrecision(matmul.type);
  const auto locate = [&](const format::Matrix &matrix) {
    return Strided{arena.at<std::byte>(matrix.offset()), matrix.row_stride(),
                   matrix.column_stride(), precision};
  };
  Product product = {.m = format::resolve(matmul.m, slot),
                     .n = format::resolve(matmul.n, slot),
                     .k = format::resolve(matmul.k, slot),
                     .a = locate(matmul.a),
                     .b = locate(matmul.b),
                     .c = locate(matmul.c)};
  for (auto loop = matmul.batch.rbegin(); trip > 0; ++loop) {
    const std::int64_t extent = format::resolve(loop->extent(), slot);
    product.a = product.a.shifted(trip % extent * loop->a_stride());
    product.b = product.b.shifted(trip % extent * loop->b_stride());
    product.c = product.c.shifted(trip % extent * loop->c_stride());
    trip /= extent;
  }
  if (matmul.accumulate)
    product.addend = product.c;
  else if (matmul.bias >= 0)
    product.addend = locate({static_cast<std::uint64_t>(matmul.bias), 0, 1});
  return product;
}

double multiplyAdds(const Product &product) {
  return static_cast<double>(product.m * product.n) * static_cast<double>(product.k);
}

/// oneDNN is slow on thin and tiny products. With AVX2 it is also slow on transposed operands, and
/// no faster on the rest; docs/cpu.md has the figures.
bool suitsOneDnn(const Product &product, const CpuChoices &choices) {
  return OneDnn::canMultiply(product) &&
         choices.useOneDnn.value_or(choices.instructions != InstructionSet::Avx2 &&
                                    std::min({product.m, product.n, product.k}) > kThinRows &&
                                    multiplyAdds(product) >= kMultiplyAddsWorthOneDnn);
}

/// The size of the parts that c is cut into.
struct Cut {
  std::int64_t rows;
  std::int64_t columns;
};

/// Of the grids with at most `parts` parts, the one whose largest part takes the least time.
Cut chooseCut(const Product &product, std::int64_t parts) {
  // What it costs to bring in one element of an operand, in multiply-adds.
  const std::int64_t rowCost = product.a.columnStride == 1 ? 4 : 16;
  const std::int64_t columnCost = 16;
  Cut best = {product.m, product.n};
  std::int64_t leastCost = std::numeric_limits<std::int64_t>::max();
  for (std::int64_t down = parts; down >= 1; --down) {
    const Cut cut = {
        std::min(product.m, roundUp(divideUp(product.m, down), kRowMultiple)),
        std::min(product.n, roundUp(divideUp(product.n, parts / down), kColumnMultiple))};
    const std::int64_t cost =
        (cut.rows * cut.columns) + (cut.rows * rowCost) + (cut.columns * columnCost);
    if (cost < leastCost) {
      leastCost = cost;
      best = cut;
    }
  }
  return best;
}

} // namespace

void runMatmul(Host &host, const format::MatmulT &matmul, const format::Slot &slot) {
  std::int64_t trips = 1;
  for (const format::BatchLoop &loop : matmul.batch)
    trips *= format::resolve(loop.extent(), slot);
  const Product first = productAt(host.arena, matmul, slot, 0);
  if (trips == 0 || first.m == 0 || first.n == 0)
    return;
  if (suitsOneDnn(first, host.choices)) {
    for (std::int64_t trip = 0; trip < trips; ++trip)
      host.oneDnn.multiply(productAt(host.arena, matmul, slot, trip));
    return;
  }

  const Kernels &kernels = kernelsFor(host.choices.instructions);
  host.team.reserveScratch(kernels.multiplyScratch(first));
  const bool worthThreads =
      multiplyAdds(first) * static_cast<double>(trips) >= kMultiplyAddsWorthThreads;
  const Cut cut = chooseCut(first, worthThreads ? divideUp(host.team.size(), trips) : 1);
  const std::int64_t across = divideUp(first.n, cut.columns);
  const std::int64_t parts = divideUp(first.m, cut.rows) * across;
  const auto multiplyPart = [&](std::int64_t task, int thread) {
    const Product whole = productAt(host.arena, matmul, slot, task / parts);
    const std::int64_t row = task % parts / across * cut.rows;
    const std::int64_t column = task % across * cut.columns;
    kernels.multiply(whole.part(row, column, std::min(cut.rows, whole.m - row),
                                std::min(cut.columns, whole.n - column)),
                     host.team.scratchOf(thread), host.offers[thread]);
  };
  host.team.forEachWithHelp(trips * parts, worthThreads, multiplyPart,
                            [&](int other) { return kernels.helpMultiply(host.offers[other]); });
}

} // namespace dtc::runtime
