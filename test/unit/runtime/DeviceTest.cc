// What every Device must do. The cases use nothing but that interface, and run on each device that
// `Bench` can make.
#include "runtime/comm/Communicator.h"
#include "runtime/cpu/CpuDevice.h"
#include "runtime/format/Random.h"
#include "runtime/format/Sizes.h"
#include "test/unit/runtime/Support.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace dtc::test {
namespace {

using namespace format;
using runtime::InstructionSet;
using Index = std::int64_t;

/// A device, beside a copy of its arena in doubles that a test updates the slow and obvious way.
/// Comparing the whole arenas also catches stray writes.
class Bench {
public:
  Bench(InstructionSet instructions, int threads) {
    ProgramT program;
    program.arena_bytes = std::uint64_t{64} << 20;
    program.code = trampolines();
    device = runtime::createCpuDevice(program, *communicator, threads, instructions);
  }

  /// Random floats, followed by a few more so that what comes next is not aligned.
  std::uint64_t allocate(Index count) {
    std::vector<float> values(count + 2 + (count % 2));
    std::ranges::generate(values, [&] { return std::uniform_real_distribution(-1.F, 1.F)(rng); });
    const std::uint64_t offset = expected.size() * sizeof(float);
    device->upload(offset, std::as_bytes(std::span(values)));
    expected.insert(expected.end(), values.begin(), values.end());
    return offset;
  }

  /// Values that are not floats lie beyond the part of the arena that is compared.
  template <typename T>
  std::uint64_t place(const std::vector<T> &values) {
    device->upload(placed, std::as_bytes(std::span(values)));
    return std::exchange(placed, placed + (values.size() * sizeof(T)));
  }

  double &at(std::uint64_t offset, Index index) { return expected[(offset / 4) + index]; }

  std::vector<float> contents() const {
    std::vector<float> values(expected.size());
    device->download(0, std::as_writable_bytes(std::span(values)));
    return values;
  }

  void requireExpected(double tolerance) const {
    const std::vector<float> actual = contents();
    const auto isClose = [&](float a, double b) { return std::abs(a - b) <= tolerance; };
    const auto [got, wanted] = std::ranges::mismatch(actual, expected, isClose);
    if (got != actual.end())
      FAIL("float " << got - actual.begin() << " is " << *got << ", not " << *wanted);
    SUCCEED();
  }

  std::unique_ptr<runtime::Communicator> communicator = runtime::createSoloCommunicator();
  std::unique_ptr<runtime::Device> device;

private:
  std::vector<double> expected;
  std::uint64_t placed = std::uint64_t{60} << 20;
  std::mt19937 rng{1};
};

InstructionSet eachInstructionSet() {
  return std::min(runtime::hostInstructionSet(),
                  GENERATE(InstructionSet::Baseline, InstructionSet::Avx2, InstructionSet::Avx512));
}

Bench eachBench() {
  const InstructionSet instructions = eachInstructionSet();
  return {instructions, GENERATE(1, 3)};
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
      for (Index k = 0; k < depth; ++k)
        c += element(matmul.a, aShift, i, k) * element(matmul.b, bShift, k, j);
    }
  }
}

TEST_CASE("matmul takes every layout, with a bias or a sum") {
  Bench bench = eachBench();
  const auto [m, n, k] = GENERATE(table<Index, Index, Index>({{1, 1, 1},
                                                              {5, 3, 0},
                                                              {7, 2, 33},
                                                              {13, 41, 9},
                                                              {8, 531, 301},
                                                              {3, 4203, 20},
                                                              {4, 20, 1700},
                                                              {290, 1100, 5},
                                                              {1601, 19, 40},
                                                              {61, 277, 270}}));
  CAPTURE(m, n, k);
  for (int variant = 0; variant < 8; ++variant) {
    MatmulT matmul;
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

TEST_CASE("matmul follows the slot's rows") {
  Bench bench = eachBench();
  MatmulT matmul;
  matmul.m = perRow(40);
  matmul.n = fixed(150);
  matmul.k = perRow(50);
  matmul.a = allocateMatrix(bench, 160, 200, true);
  matmul.b = allocateMatrix(bench, 200, 150, false);
  matmul.c = allocateMatrix(bench, 160, 150, false);
  matmul.accumulate = true;
  for (Index rows : {4, 1, 4}) {
    bench.device->run(matmul, {.rows = rows});
    expectProduct(bench, matmul, {.rows = rows});
  }
  bench.requireExpected(1e-4);
}

TEST_CASE("matmul runs nested batch loops that share operands") {
  Bench bench = eachBench();
  const Index side = GENERATE(5, 70, 165);
  const Index area = side * side;
  MatmulT matmul;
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

//===------------------------------------------------------------------------------------------===//
// Attention
//===------------------------------------------------------------------------------------------===//

struct AttentionShape {
  Index queries, keys, heads, keyHeads, size;
  bool causal;
  float dropout;
};

constexpr Slot kAttentionSlot = {.rows = 2, .firstRow = 5};
constexpr std::uint64_t kRandomKey = 0x123456789abcdef;

AttentionGradientT makeAttention(Bench &bench, const AttentionShape &shape) {
  const auto allocateHeads = [&](Index positions, Index heads, bool headsOutermost) {
    const Index size = shape.size + 1;
    const Index batchStride = positions * heads * size;
    const std::uint64_t offset = bench.allocate(3 * batchStride);
    return headsOutermost ? Heads(offset, batchStride, size, positions * size)
                          : Heads(offset, batchStride, heads * size, size);
  };
  AttentionGradientT gradient;
  gradient.forward = std::make_unique<AttentionT>();
  AttentionT &forward = *gradient.forward;
  forward.batch = perRow(1);
  forward.query_length = shape.queries;
  forward.key_length = shape.keys;
  forward.heads = shape.heads;
  forward.key_value_heads = shape.keyHeads;
  forward.head_size = shape.size;
  forward.scale = 6 / std::sqrt(static_cast<float>(shape.size));
  forward.causal = shape.causal;
  forward.dropout = shape.dropout;
  forward.random_key = bench.place(std::vector{kRandomKey});
  forward.query = allocateHeads(shape.queries, shape.heads, false);
  forward.key = allocateHeads(shape.keys, shape.keyHeads, true);
  forward.value = allocateHeads(shape.keys, shape.keyHeads, false);
  forward.output = allocateHeads(shape.queries, shape.heads, true);
  forward.log_sum_exp = bench.allocate(3 * shape.heads * shape.queries);
  gradient.output_gradient = allocateHeads(shape.queries, shape.heads, false);
  gradient.query_gradient = allocateHeads(shape.queries, shape.heads, true);
  gradient.key_gradient = allocateHeads(shape.keys, shape.keyHeads, false);
  gradient.value_gradient = allocateHeads(shape.keys, shape.keyHeads, true);
  return gradient;
}

/// The output and the gradients that come of query `i` of head `h` of sequence `b`.
void expectQuery(Bench &bench, const AttentionGradientT &gradient, Index b, Index h, Index i) {
  const AttentionT &forward = *gradient.forward;
  const Index groupSize = forward.heads / forward.key_value_heads;
  const auto vectorAt = [&](const Heads &values, Index position, Index head) {
    const Index start = (b * values.batch_stride()) + (position * values.position_stride()) +
                        (head * values.head_stride());
    return std::span(&bench.at(values.offset(), start), forward.head_size);
  };
  const auto ofQuery = [&](const Heads &values) { return vectorAt(values, i, h); };
  const auto ofKey = [&](const Heads &values, Index j) {
    return vectorAt(values, j, h / groupSize);
  };
  const auto dot = [](std::span<double> x, std::span<double> y) {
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
  std::vector<double> weights(seen);
  for (Index j = 0; j < seen; ++j)
    weights[j] = std::exp(forward.scale * dot(ofQuery(forward.query), ofKey(forward.key, j)));
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  const auto lineIn = [&](Index row) {
    return (((row * forward.heads) + h) * forward.query_length) + i;
  };
  bench.at(forward.log_sum_exp, lineIn(b)) = std::log(total);

  const std::uint64_t lineKey = random::deriveKey(kRandomKey, lineIn(kAttentionSlot.firstRow + b));
  std::vector<double> dWeights(seen);
  for (Index j = 0; j < seen; ++j) {
    weights[j] /= total;
    const double kept =
        random::uniform(lineKey, j) >= forward.dropout ? 1 / (1 - forward.dropout) : 0;
    addTo(ofQuery(forward.output), weights[j] * kept, ofKey(forward.value, j));
    addTo(ofKey(gradient.value_gradient, j), weights[j] * kept, ofQuery(gradient.output_gradient));
    dWeights[j] = kept * dot(ofQuery(gradient.output_gradient), ofKey(forward.value, j));
  }
  const double mean = dot(weights, dWeights);
  for (Index j = 0; j < seen; ++j) {
    const double dScore = forward.scale * weights[j] * (dWeights[j] - mean);
    addTo(ofQuery(gradient.query_gradient), dScore, ofKey(forward.key, j));
    addTo(ofKey(gradient.key_gradient, j), dScore, ofQuery(forward.query));
  }
}

AttentionGradientT runAttention(Bench &bench, const AttentionShape &shape) {
  AttentionGradientT gradient = makeAttention(bench, shape);
  bench.device->run(*gradient.forward, kAttentionSlot);
  bench.device->run(gradient, kAttentionSlot);
  return gradient;
}

TEST_CASE("attention and its gradient match the definition") {
  Bench bench = eachBench();
  // One device takes all the shapes, so each meets scratch that another has left dirty.
  for (const AttentionShape &shape : {AttentionShape{150, 150, 4, 2, 64, true, 0},
                                      {1, 1, 1, 1, 1, true, 0},
                                      {9, 9, 3, 3, 5, true, 0},
                                      {64, 64, 2, 2, 32, true, 0.3F},
                                      {131, 131, 3, 1, 19, true, 0.1F},
                                      {70, 3, 2, 1, 8, false, 0},
                                      {5, 140, 2, 2, 130, false, 0.5F}}) {
    CAPTURE(shape.queries, shape.keys, shape.size);
    const AttentionGradientT gradient = runAttention(bench, shape);
    for (Index b = 0; b < kAttentionSlot.rows; ++b)
      for (Index h = 0; h < shape.heads; ++h)
        for (Index i = 0; i < shape.queries; ++i)
          expectQuery(bench, gradient, b, h, i);
    bench.requireExpected(3e-5);
  }
}

TEST_CASE("attention gives the same bits on any number of threads") {
  const InstructionSet instructions = eachInstructionSet();
  const auto resultOn = [&](int threads) {
    Bench bench(instructions, threads);
    runAttention(bench, {200, 200, 4, 2, 24, true, 0.2F});
    return bench.contents();
  };
  CHECK((resultOn(1) == resultOn(3)));
}

//===------------------------------------------------------------------------------------------===//
// The rest
//===------------------------------------------------------------------------------------------===//

TEST_CASE("scatter adds repeated rows and leaves out skipped and stray indices") {
  Bench bench = eachBench();
  const Index width = GENERATE(3, 5000);
  const std::vector<Index> indices = {4, 0, 4, 2, -100, 5, 1, 4, 3, 3};
  ScatterAddT scatter;
  scatter.count = perRow(2);
  scatter.width = width;
  scatter.destination_rows = 5;
  scatter.skipped_index = 2;
  scatter.indices = bench.place(indices);
  scatter.destination = bench.allocate(5 * width);
  scatter.updates = bench.allocate(10 * width);
  bench.device->run(scatter, {.rows = 4});
  for (Index i : {0, 1, 2, 6, 7})
    for (Index j = 0; j < width; ++j)
      bench.at(scatter.destination, (indices[i] * width) + j) +=
          bench.at(scatter.updates, (i * width) + j);
  bench.requireExpected(1e-6);
}

void addTaskLength(void *const *arguments, const Slot *slot, Index begin, Index end) {
  for (Index unit = begin; unit < end; ++unit)
    static_cast<float *>(arguments[1])[unit] += static_cast<float>(slot->firstRow + end - begin);
}

void sumAll(void *const *arguments, const Slot *slot, Index begin, Index end) {
  const auto *values = static_cast<const float *>(arguments[1]);
  *static_cast<float *>(arguments[2]) = std::accumulate(values + begin, values + end, 0.F);
}

TEST_CASE("a sweep runs each task once, and then the finishing functions") {
  Bench bench = eachBench();
  const Index unitCost = GENERATE(1, 100'000);
  const std::uint64_t kernels = bench.place(std::vector<HostKernel>{addTaskLength, sumAll});
  const std::uint64_t first = bench.allocate(20);
  const std::uint64_t second = bench.allocate(7);
  const std::uint64_t total = bench.allocate(1);
  SweepT sweep;
  sweep.launches.push_back(makeLaunch({kernels, first, total}, perRow(5), 4, unitCost));
  sweep.launches.back()->finish = kSecondTrampoline;
  sweep.launches.push_back(makeLaunch({kernels, second}, fixed(0), 1, unitCost));
  sweep.launches.push_back(makeLaunch({kernels, second}, fixed(7), 1, unitCost));
  bench.device->run(sweep, {.rows = 3, .firstRow = 10});

  bench.at(total, 0) = 0;
  for (Index unit = 0; unit < 15; ++unit)
    bench.at(total, 0) += bench.at(first, unit) += unit < 12 ? 14 : 13;
  for (Index unit = 0; unit < 7; ++unit)
    bench.at(second, unit) += 11;
  bench.requireExpected(1e-4);
}

} // namespace
} // namespace dtc::test
