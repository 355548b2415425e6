// What every Device must make of products and attention.
#include "runtime/format/Random.h"
#include "test/unit/runtime/AttentionCommand.h"
#include "test/unit/runtime/Bench.h"

#include <omp.h>

#include <numeric>
#include <valarray>

namespace dtc::test {
namespace {

using namespace format;

/// A device that gives oneDNN all that it can take, whatever this host would choose, and then those
/// that give it nothing.
Bench eachMatmulBench() {
  if (testsCuda())
    return {{}, 1, eachFloatType()};
  const int way = GENERATE(range(-1, static_cast<int>(runtime::hostInstructionSet()) + 1));
  const runtime::CpuChoices choices = {static_cast<InstructionSet>(std::max(way, 0)), way < 0};
  const auto [type, threads] = GENERATE(table<ElementType, int>({{ElementType::F32, 1},
                                                                 {ElementType::F32, 3},
                                                                 {ElementType::BF16, 1},
                                                                 {ElementType::F16, 3}}));
  return {choices, threads, type};
}

//===------------------------------------------------------------------------------------------===//
// Matmul
//===------------------------------------------------------------------------------------------===//

Matrix allocateMatrix(Bench &bench, Index rows, Index columns, bool transposed) {
  const Index stride = (transposed ? rows : columns) + 3;
  const std::uint64_t offset = bench.allocate(stride * (transposed ? columns : rows));
  return transposed ? Matrix(offset, 1, stride) : Matrix(offset, stride, 1);
}

void expectProduct(Bench &bench, const MatmulT &matmul, const Slot &slot, Index aShift = 0,
                   Index bShift = 0, Index cShift = 0) {
  const auto element = [&](const Matrix &matrix, Index shift, Index i, Index j) -> double & {
    return bench.at(matrix.offset(),
                    shift + (i * matrix.row_stride()) + (j * matrix.column_stride()));
  };
  const Index depth = resolve(matmul.k, slot);
  for (Index i = 0; i < resolve(matmul.m, slot); ++i) {
    for (Index j = 0; j < resolve(matmul.n, slot); ++j) {
      double &c = element(matmul.c, cShift, i, j);
      if (!matmul.accumulate)
        c = matmul.bias >= 0 ? bench.at(matmul.bias, j) : 0;
      const double *a = &element(matmul.a, aShift, i, 0);
      const double *b = &element(matmul.b, bShift, 0, j);
      for (Index k = 0; k < depth; ++k)
        c += a[k * matmul.a.column_stride()] * b[k * matmul.b.row_stride()];
    }
  }
}

TEST_CASE("matmul takes every layout, with a bias or a sum", "[device]") {
  Bench bench = eachMatmulBench();
  const auto [m, n, k] = GENERATE(table<Index, Index, Index>({{1, 1, 1},
                                                              {5, 3, 0},
                                                              {7, 2, 33},
                                                              {13, 41, 9},
                                                              {8, 531, 301},
                                                              {3, 4203, 20},
                                                              {2, 2100, 70},
                                                              {16, 23, 2101},
                                                              {2101, 3, 70},
                                                              {4, 20, 1700},
                                                              {290, 1100, 5},
                                                              {1601, 19, 40},
                                                              {780, 9, 260},
                                                              {17, 790, 260},
                                                              {61, 277, 270}}));
  CAPTURE(m, n, k);
  for (int variant = 0; variant < 8; ++variant) {
    MatmulT matmul{.type = bench.type};
    matmul.m = fixed(m);
    matmul.n = fixed(n);
    matmul.k = fixed(k);
    matmul.a = allocateMatrix(bench, m, k, (variant & 1) != 0);
    matmul.b = allocateMatrix(bench, k, n, (variant & 2) != 0);
    matmul.c = allocateMatrix(bench, m, n, false);
    matmul.accumulate = variant % 3 == 1;
    if (variant % 3 == 2)
      matmul.bias = static_cast<Index>(bench.allocate(n));
    bench.device->run(matmul, {});
    expectProduct(bench, matmul, {});
  }
  bench.requireExpected(1e-4);
}

TEST_CASE("matmul follows the slot's rows", "[device]") {
  Bench bench = eachMatmulBench();
  MatmulT matmul{.type = bench.type};
  matmul.m = perRow(40);
  matmul.n = fixed(150);
  matmul.k = perRow(50);
  matmul.a = allocateMatrix(bench, 160, 200, true);
  matmul.b = allocateMatrix(bench, 200, 150, false);
  matmul.c = allocateMatrix(bench, 160, 150, false);
  // The expected sums know nothing of the rounding between one call and the next.
  matmul.accumulate = bench.type == ElementType::F32;
  for (Index rows : {4, 1, 4}) {
    bench.device->run(matmul, {.rows = rows});
    expectProduct(bench, matmul, {.rows = rows});
    bench.requireExpected(1e-4);
  }
}

TEST_CASE("matmul runs nested batch loops that share operands", "[device]") {
  Bench bench = eachMatmulBench();
  const Index side = GENERATE(5, 70, 165);
  const Index area = side * side;
  MatmulT matmul{.type = bench.type};
  matmul.m = matmul.n = matmul.k = fixed(side);
  matmul.a = {bench.allocate(3 * area), side, 1};
  matmul.b = {bench.allocate(2 * area), 1, side};
  matmul.c = {bench.allocate(6 * area), side, 1};
  matmul.batch = {{perRow(1), area, 0, 2 * area}, {fixed(2), 0, area, area}};
  bench.device->run(matmul, {.rows = 2});
  for (Index outer : {0, 1})
    for (Index inner : {0, 1})
      expectProduct(bench, matmul, {}, outer * area, inner * area, ((2 * outer) + inner) * area);
  bench.requireExpected(1e-4);
}

TEST_CASE("matmul adds one bias to each product of a batch", "[device]") {
  Bench bench = eachMatmulBench();
  MatmulT matmul = {.type = bench.type, .m = fixed(3), .n = fixed(5), .k = fixed(4)};
  matmul.a = {bench.allocate(144), 4, 1};
  matmul.b = {bench.allocate(60), 5, 1};
  matmul.c = {bench.allocate(180), 15, 1};
  matmul.bias = static_cast<Index>(bench.allocate(5));
  // The first two loops step evenly, and the last one's results lie side by side.
  matmul.batch = {{fixed(2), 72, 0, 90}, {fixed(2), 36, 0, 45}, {fixed(3), 12, 20, 5}};
  bench.device->run(matmul, {});
  for (Index outer = 0; outer < 4; ++outer)
    for (Index inner = 0; inner < 3; ++inner)
      expectProduct(bench, matmul, {}, (36 * outer) + (12 * inner), 20 * inner,
                    (45 * outer) + (5 * inner));
  bench.requireExpected(1e-4);
}

TEST_CASE("a matmul's bits do not depend on which thread computes which rows") {
  const InstructionSet instructions = eachInstructionSet();
  const ElementType type = GENERATE(ElementType::F32, ElementType::BF16);
  const bool isATransposed = GENERATE(false, true);
  constexpr int kThreads = 3;
  constexpr Index kRows = 601;
  constexpr Index kColumns = 41;
  constexpr Index kDepth = 530;
  const auto resultOf = [&](bool isAlone) {
    Bench bench({.instructions = instructions, .useOneDnn = false}, kThreads, type);
    MatmulT matmul = {.type = type, .m = fixed(kRows), .n = fixed(kColumns), .k = fixed(kDepth)};
    matmul.a = allocateMatrix(bench, kRows, kDepth, isATransposed);
    matmul.b = allocateMatrix(bench, kDepth, kColumns, false);
    matmul.c = allocateMatrix(bench, kRows, kColumns, false);
    // A row that is left out or done twice then shows to the end.
    matmul.accumulate = true;
    // With no level left, OpenMP gives one thread however many are asked for.
    const int levels = omp_get_max_active_levels();
    omp_set_max_active_levels(isAlone ? 0 : levels);
    for (int repeat = 0; repeat < 10; ++repeat)
      bench.device->run(matmul, {});
    omp_set_max_active_levels(levels);
    return bench.contents();
  };
  CHECK((resultOf(false) == resultOf(true)));
}

TEST_CASE("16-bit floats widen exactly, and round to nearest even") {
  const auto check = []<typename T>(T) {
    const auto valueOf = [](int bits) { return widen(static_cast<T>(bits)); };
    const auto bitsOf = [](float value) { return static_cast<int>(narrow<T>(value)); };
    int wrong = 0;
    int bits = 0;
    for (; std::isfinite(valueOf(bits + 1)); ++bits) {
      const float middle = valueOf(bits) + ((valueOf(bits + 1) - valueOf(bits)) / 2);
      const bool isRight = bitsOf(-valueOf(bits)) == (bits | 0x8000) &&
                           bitsOf(std::nextafter(middle, 0.F)) == bits &&
                           bitsOf(middle) == bits + (bits % 2) &&
                           bitsOf(std::nextafter(middle, INFINITY)) == bits + 1;
      wrong += isRight ? 0 : 1;
    }
    CHECK(wrong == 0);
    CHECK(valueOf(bits) == (std::is_same_v<T, Float16> ? 65504 : 0x1.fep127F));
    CHECK(valueOf(bitsOf(0x1.ffp127F)) == INFINITY);
    CHECK(std::isnan(valueOf(bitsOf(std::bit_cast<float>(0xffffffffU)))));
    CHECK(std::isnan(valueOf(bitsOf(std::bit_cast<float>(0x7f800001U)))));
  };
  check(BFloat16());
  check(Float16());
}

TEST_CASE("a 16-bit product is rounded once, to nearest even or to infinity, and keeps NaN",
          "[device]") {
  const InstructionSet instructions = eachInstructionSet();
  Bench bench({.instructions = instructions}, 1, GENERATE(ElementType::BF16, ElementType::F16));
  const bool isHalf = bench.type == ElementType::F16;
  // Above `edge` only even numbers are stored.
  const float edge = isHalf ? 2048 : 256;
  const float largest = isHalf ? 65504 : 0x1.fep127F;
  const float halfStep = isHalf ? 16 : 0x1p119F;
  // Each is the first term, the last one, and their sum.
  const std::vector<std::array<float, 3>> cases = {{edge, 1, edge},
                                                   {edge + 2, 1, edge + 4},
                                                   {largest, halfStep / 2, largest},
                                                   {-largest, -halfStep, -INFINITY},
                                                   {INFINITY, -INFINITY, NAN},
                                                   {NAN, 1, NAN},
                                                   {0x1p-24F, 0x1p-23F, 0x1.8p-23F}};
  // Vectors take the first columns, and single elements the rest.
  constexpr Index kColumns = 19;
  constexpr Index kDepth = 600;
  const Index rows = std::ssize(cases) * GENERATE(1, 3);
  withType(toPrecision(bench.type), [&]<typename T>() {
    std::vector<T> a(rows * kDepth);
    for (Index row = 0; row < rows; ++row) {
      a[row * kDepth] = narrow<T>(cases[row % cases.size()][0]);
      a[((row + 1) * kDepth) - 1] = narrow<T>(cases[row % cases.size()][1]);
    }
    const MatmulT matmul = {
        .type = bench.type,
        .m = fixed(rows),
        .n = fixed(kColumns),
        .k = fixed(kDepth),
        .a = {bench.place(a), kDepth, 1},
        .b = {bench.place(std::vector(kDepth * kColumns, narrow<T>(1))), kColumns, 1},
        .c = {bench.allocate(rows * kColumns), kColumns, 1}};
    bench.device->run(matmul, {});
    const std::vector<float> c = bench.contents();
    for (Index i = 0; i < rows * kColumns; ++i) {
      const float sum = cases[i / kColumns % cases.size()][2];
      CAPTURE(i, c[i], sum);
      REQUIRE((std::isnan(sum) ? std::isnan(c[i]) : c[i] == sum));
    }
  });
}

//===------------------------------------------------------------------------------------------===//
// Attention
//===------------------------------------------------------------------------------------------===//

constexpr Slot kAttentionSlot = {.rows = 2, .firstRow = 5};

/// The output and the gradients that come of query `i` of head `h` of sequence `b`.
void expectQuery(Bench &bench, const AttentionShape &shape, const AttentionGradientT &gradient,
                 Index b, Index h, Index i) {
  const AttentionT &forward = *gradient.forward;
  const Index groupSize = forward.heads / forward.key_value_heads;
  const auto startOf = [&](const Heads &values, Index position, Index head) {
    return (b * values.batch_stride()) + (position * values.position_stride()) +
           (head * values.head_stride());
  };
  const auto vectorAt = [&](const Heads &values, Index position, Index head) {
    return std::span(&bench.at(values.offset(), startOf(values, position, head)),
                     forward.head_size);
  };
  const auto ofQuery = [&](const Heads &values) { return vectorAt(values, i, h); };
  const auto ofKey = [&](const Heads &values, Index j) {
    return vectorAt(values, j, h / groupSize);
  };
  const auto dot = [](const auto &x, const auto &y) {
    return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
  };
  const auto addTo = [](std::span<double> sum, double factor, std::span<double> x) {
    for (std::size_t d = 0; d < sum.size(); ++d)
      sum[d] += factor * x[d];
  };

  if (i == 0 && h % groupSize == 0)
    for (Index j = 0; j < forward.key_length; ++j)
      for (const Heads &values : {gradient.key_gradient, gradient.value_gradient})
        std::ranges::fill(ofKey(values, j), 0);
  std::ranges::fill(ofQuery(forward.output), 0);
  std::ranges::fill(ofQuery(gradient.query_gradient), 0);

  const Index seen = forward.causal ? i + 1 : forward.key_length;
  std::valarray<double> scores(seen);
  for (Index j = 0; j < seen; ++j)
    scores[j] = (forward.scale * dot(ofQuery(forward.query), ofKey(forward.key, j))) +
                shape.maskAt(b, h, i, j);
  const auto lineIn = [&](Index row, Index heads) {
    return (((row * heads) + h) * forward.query_length) + i;
  };
  double &logSumExp = bench.at(forward.log_sum_exp, lineIn(b, forward.heads));
  logSumExp = 0;
  if (scores.max() == -INFINITY)
    return;
  const std::valarray<double> powers = std::exp(scores - scores.max());
  const double total = powers.sum();
  logSumExp = scores.max() + std::log(total);
  // The gradient has only the log-sum-exp, in which the lowest number leaves no trace of `total`.
  const std::valarray<double> weights = std::exp(scores - logSumExp);

  const std::uint64_t lineKey =
      random::deriveKey(kAttentionKey, lineIn(kAttentionSlot.firstRow + b,
                                              std::max(forward.heads, forward.all_heads)));
  std::vector<double> dWeights(seen);
  for (Index j = 0; j < seen; ++j) {
    const double kept =
        random::uniform(lineKey, j) >= forward.dropout ? 1 / (1 - forward.dropout) : 0;
    addTo(ofQuery(forward.output), powers[j] / total * kept, ofKey(forward.value, j));
    addTo(ofKey(gradient.value_gradient, j), weights[j] * kept, ofQuery(gradient.output_gradient));
    dWeights[j] = kept * dot(ofQuery(gradient.output_gradient), ofKey(forward.value, j));
  }
  // This is the mean of dWeights by weight, but for the rounding of the output.
  const double mean =
      dot(bench.actual(forward.output.offset(), startOf(forward.output, i, h), forward.head_size),
          ofQuery(gradient.output_gradient));
  for (Index j = 0; j < seen; ++j) {
    const double dScore = forward.scale * weights[j] * (dWeights[j] - mean);
    addTo(ofQuery(gradient.query_gradient), dScore, ofKey(forward.key, j));
    addTo(ofKey(gradient.key_gradient, j), dScore, ofQuery(forward.query));
  }
}

AttentionGradientT runAttention(Bench &bench, const AttentionShape &shape) {
  const auto allocate = [&](ElementType type, Index count, bool) {
    return type == bench.type ? bench.allocate(count) : bench.allocateFloats(count);
  };
  AttentionGradientT gradient =
      makeAttention(bench, allocate, bench.type, shape, kAttentionSlot.rows + 1, 1);
  bench.device->run(*gradient.forward, kAttentionSlot);
  bench.device->run(gradient, kAttentionSlot);
  return gradient;
}

TEST_CASE("attention and its gradient match the definition", "[device][heavy]") {
  const InstructionSet instructions = eachInstructionSet();
  Bench bench({.instructions = instructions}, 3, eachFloatType());
  // One device takes all the shapes, so each meets scratch that another has left dirty.
  for (const AttentionShape &shape : {AttentionShape{150, 150, 4, 2, 64, true, 0},
                                      {1, 1, 1, 1, 1, true, 0},
                                      {9, 9, 3, 3, 5, true, 0},
                                      {64, 64, 2, 2, 32, true, 0.3F, Mask::None, 6},
                                      {131, 131, 3, 1, 19, true, 0.1F},
                                      {70, 3, 2, 1, 8, false, 0},
                                      {5, 140, 2, 2, 130, false, 0.5F},
                                      {133, 133, 1, 1, 4, true, 0.2F, Mask::Padding},
                                      {3, 200, 2, 1, 5, false, 0, Mask::Padding},
                                      {7, 7, 1, 1, 3, true, 0, Mask::LowestPadding},
                                      {100, 140, 2, 1, 3, false, 0, Mask::Band},
                                      {37, 1, 2, 2, 3, false, 0, Mask::Band}}) {
    CAPTURE(shape.queries, shape.keys, shape.size);
    const AttentionGradientT gradient = runAttention(bench, shape);
    for (Index b = 0; b < kAttentionSlot.rows; ++b)
      for (Index h = 0; h < shape.heads; ++h)
        for (Index i = 0; i < shape.queries; ++i)
          expectQuery(bench, shape, gradient, b, h, i);
    bench.requireExpected(3e-5);
  }
}

TEST_CASE("attention gives the same bits on any number of threads") {
  const InstructionSet instructions = eachInstructionSet();
  const auto resultOn = [&](int threads) {
    Bench bench({.instructions = instructions}, threads);
    runAttention(bench, {200, 200, 4, 2, 24, true, 0.2F});
    return bench.contents();
  };
  CHECK((resultOn(1) == resultOn(3)));
}

} // namespace
} // namespace dtc::test
