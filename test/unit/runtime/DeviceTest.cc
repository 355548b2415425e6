// What every Device must do, apart from the products of ProductTest.cc.
#include "test/unit/runtime/Bench.h"

#include <bit>
#include <numeric>

namespace dtc::test {
namespace {

using namespace format;
using Mask = std::vector<std::uint8_t>;

Bench eachBench() { return {{}, testsCuda() ? 1 : GENERATE(1, 3)}; }

Mask selectTop(Bench &bench, const std::vector<float> &values, Index k) {
  const TopKT topK = {.count = std::ssize(values),
                      .values = bench.place(values),
                      .k = bench.place(std::vector{k}),
                      .mask = bench.place(Mask(values.size() + 1, 7))};
  bench.device->run(topK, {});
  Mask mask = bench.fetch<std::uint8_t>(topK.mask, values.size() + 1);
  CHECK(mask.back() == 7);
  mask.pop_back();
  return mask;
}

TEST_CASE("top-k goes by magnitude, puts NaN first, and breaks ties by index", "[device]") {
  Bench bench = eachBench();
  const std::vector<float> values = {-0.F, 2, -INFINITY, NAN, -2, 0, std::bit_cast<float>(~0U), 2};
  CHECK(selectTop(bench, values, 0) == Mask{0, 0, 0, 0, 0, 0, 0, 0});
  CHECK(selectTop(bench, values, 1) == Mask{0, 0, 0, 1, 0, 0, 0, 0});
  CHECK(selectTop(bench, values, 3) == Mask{0, 0, 1, 1, 0, 0, 1, 0});
  CHECK(selectTop(bench, values, 5) == Mask{0, 1, 1, 1, 1, 0, 1, 0});
  CHECK(selectTop(bench, values, 7) == Mask{1, 1, 1, 1, 1, 0, 1, 1});
  CHECK(selectTop(bench, values, 99) == Mask(8, 1));
  CHECK(selectTop(bench, {}, 1).empty());
}

TEST_CASE("top-k agrees with a stable sort", "[device][heavy]") {
  Bench bench = eachBench();
  // The values differ in this many of their lowest bits, so few bits make many ties.
  const int bits = GENERATE(0, 3, 14, 29);
  std::mt19937 rng(bits);
  std::vector<float> values(100'003);
  for (float &value : values)
    value = std::bit_cast<float>(
        static_cast<std::uint32_t>(0x20000000U | (rng() & (0x80000000U | ((1U << bits) - 1)))));
  std::vector<Index> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](Index i) { return std::abs(values[i]); });
  for (const Index k : {1, 100, 50'000, 100'002}) {
    Mask expected(values.size());
    for (const Index i : std::span(order).first(k))
      expected[i] = 1;
    CHECK((selectTop(bench, values, k) == expected));
  }
}

TEST_CASE("a tape takes and gives back one entry of each row", "[device]") {
  Bench bench = eachBench();
  const Index width = GENERATE(3, 20'000);
  TapeCopyT copy = {.to_tape = true,
                    .rows = perRow(2),
                    .entries = 3,
                    .entry_bytes = 4 * width,
                    .tape = bench.allocate(18 * width),
                    .index = bench.place(std::vector<Index>{2}),
                    .value = bench.allocate(6 * width)};
  const auto entryAt = [&](Index entry, Index i) -> double & {
    return bench.at(copy.tape, (((i / width * 3) + entry) * width) + (i % width));
  };
  bench.device->run(copy, {.rows = 2});
  copy.to_tape = false;
  copy.index = bench.place(std::vector<Index>{0});
  bench.device->run(copy, {.rows = 2});
  for (Index i = 0; i < 4 * width; ++i)
    entryAt(2, i) = std::exchange(bench.at(copy.value, i), entryAt(0, i));

  for (const Index index : {-1, 3}) {
    copy.index = bench.place(std::vector{index});
    const auto runToTheEnd = [&] {
      bench.device->run(copy, {.rows = 2});
      bench.fetch<Index>(copy.index, 1);
    };
    CHECK_FAILS(runToTheEnd(), "none at index " + std::to_string(index));
  }
  bench.requireExpected(0);
}

TEST_CASE("a sparse all-reduce refuses more values than were promised") {
  Bench bench({}, 1, eachFloatType());
  AllReduceT allReduce = {.type = bench.type, .count = fixed(5)};
  withType(toPrecision(bench.type), [&]<typename T>() {
    allReduce.offset =
        bench.place(std::vector{T(), narrow<T>(-0.F), narrow<T>(NAN), T(), narrow<T>(1)});
  });
  allReduce.nonzeros = static_cast<Index>(bench.place(std::vector<Index>{2, 1}));
  bench.device->start(allReduce, {});
  bench.device->wait(allReduce.ticket);
  allReduce.nonzeros += sizeof(Index);
  CHECK_FAILS(bench.device->start(allReduce, {}), "room for 1 values, but 2 are not zero");
}

TEST_CASE("scatter adds repeated rows and leaves out skipped and stray indices", "[device]") {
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
