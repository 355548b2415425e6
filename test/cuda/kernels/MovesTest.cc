// The GPU kernels that select and move data.
#include "test/cuda/kernels/Twins.h"

#include <bit>

namespace dtc::test {
namespace {

using namespace format;

TEST_CASE("scatter adds in the order of its indices, and leaves out skipped and stray ones") {
  const Index width = GENERATE(3, 131);
  Twins twins;
  std::mt19937 rng(1);
  std::vector<Index> indices(150);
  for (Index &index : indices)
    index = rng() % 3 == 0 ? 4 : static_cast<Index>(rng() % 13) - 1;
  twins.run(ScatterAddT{.count = perRow(47),
                        .width = width,
                        .destination_rows = 11,
                        .skipped_index = 2,
                        .indices = twins.place(indices),
                        .updates = twins.floats(ElementType::F32, 150 * width),
                        .destination = twins.floats(ElementType::F32, 11 * width)},
            {.rows = 3});
  twins.requireAgreement();
}

void compareTopK(const std::vector<float> &values, std::initializer_list<Index> ks) {
  Twins twins;
  const std::uint64_t offset = twins.place(values, 4);
  for (const Index k : ks) {
    const TopKT topK{.count = std::ssize(values),
                     .values = offset,
                     .k = twins.place(std::vector{k}),
                     .mask = twins.place(std::vector<std::uint8_t>(values.size(), 7), 1)};
    REQUIRE(gpu::workspaceBytes(topK, {}) <= Gpu::kWorkspaceBytes);
    twins.run(topK);
  }
  twins.requireAgreement();
}

TEST_CASE("top-k puts NaN first, and takes any k") {
  compareTopK({-0.F, 2, -INFINITY, NAN, -2, 0, std::bit_cast<float>(~0U), 2},
              {-1, 0, 1, 3, 5, 7, 8, 99});
}

TEST_CASE("top-k breaks ties by index, across blocks") {
  // The values differ in this many of their lowest bits, so few bits make many ties.
  const int bits = GENERATE(0, 3, 29);
  std::mt19937 rng(bits);
  std::vector<float> values(9001);
  for (float &value : values)
    value = std::bit_cast<float>(
        static_cast<std::uint32_t>(0x20000000U | (rng() & (0x80000000U | ((1U << bits) - 1)))));
  compareTopK(values, {1, 4096, 5000, 9000});
}

TEST_CASE("a tape takes and gives back one entry of each row, and reports a stray index") {
  const Index bytes = GENERATE(1, 6, 12, 24, 17'008);
  Twins twins;
  TapeCopyT copy{.to_tape = true,
                 .rows = perRow(1),
                 .entries = 3,
                 .entry_bytes = bytes,
                 .tape = twins.floats(ElementType::F32, 3 * bytes),
                 .index = twins.place(std::vector<Index>{2}),
                 .value = twins.floats(ElementType::F32, bytes)};
  twins.run(copy, {.rows = 3});
  copy.to_tape = false;
  copy.index = twins.place(std::vector<Index>{1});
  twins.run(copy, {.rows = 2});
  for (const Index index : {-1, 3}) {
    copy.index = twins.place(std::vector{index});
    CHECK_FAILS(twins.gpu.launch(gpu::callsFor(copy, {.rows = 2}, twins.gpu.memory)),
                "3 entries, and none at index " + std::to_string(index));
  }
  twins.requireAgreement();
}

template <typename To, typename From>
void checkMoves(ElementType toType, ElementType fromType) {
  // More moves than a launch takes, each with its own length, that turn [2, 3, length] to
  // [3, 2, length].
  constexpr Index kMoves = 50;
  constexpr Index kRoom = Index{6} * 400;
  Twins twins;
  const std::uint64_t from = twins.floats(fromType, kMoves * kRoom);
  const std::uint64_t to = twins.floats(toType, kMoves * kRoom);
  const std::vector<From> source = twins.fetch<From>(from, kMoves * kRoom);
  std::vector<To> expected = twins.fetch<To>(to, kMoves * kRoom);
  std::vector<gpu::Move> moves;
  for (Index move = 0; move < kMoves; ++move) {
    const Index length = move == 7 ? 399 : move;
    const Index start = move * kRoom;
    moves.push_back({.to = twins.gpu.memory.at(to + (start * sizeof(To))),
                     .from = twins.gpu.memory.at(from + (start * sizeof(From))),
                     .length = length,
                     .loops = {{{2, length, 3 * length}, {3, 2 * length, length}}}});
    for (Index run = 0; run < 6; ++run)
      for (Index i = 0; i < length; ++i)
        expected[start + (((run % 3 * 2) + (run / 3)) * length) + i] =
            narrow<To>(widen(source[start + (run * length) + i]));
  }
  const gpu::Calls calls = gpu::callsFor(moves, toType, fromType);
  CHECK(calls.size() == 2);
  twins.gpu.launch(calls);
  CHECK((twins.fetch<To>(to, expected.size()) == expected));
}

TEST_CASE("moves copy and convert strided runs") {
  checkMoves<BFloat16, BFloat16>(ElementType::BF16, ElementType::BF16);
  checkMoves<float, Float16>(ElementType::F32, ElementType::F16);
  checkMoves<BFloat16, float>(ElementType::BF16, ElementType::F32);
}

template <typename T>
std::vector<T> combine(ElementType type, bool max, const std::vector<T> &terms) {
  Twins twins;
  const std::uint64_t offset = twins.place(terms);
  const gpu::Address address = twins.gpu.memory.at(offset);
  twins.gpu.launch(gpu::callsFor(
      {.type = type, .max = max, .to = address, .terms = address, .ranks = 3, .count = 2}));
  return twins.fetch<T>(offset, 2);
}

TEST_CASE("terms are summed in rank order and rounded once, and a maximum keeps NaN") {
  CHECK(combine<float>(ElementType::F32, false, {1, 0x1p30F, 0x1p30F, -0x1p30F, -0x1p30F, 1}) ==
        std::vector<float>{0, 1});
  CHECK(combine<double>(ElementType::F64, false, {1, 2, 0x1p-40, 3, 0, 4}) ==
        std::vector<double>{1 + 0x1p-40, 9});
  const auto low = narrow<BFloat16>;
  CHECK(combine<BFloat16>(ElementType::BF16, false,
                          {low(256), low(1), low(1), low(2), low(1), low(3)}) ==
        std::vector{low(258), low(6)});
  const std::vector<float> maxima = combine<float>(ElementType::F32, true, {1, -3, NAN, -1, 2, -2});
  CHECK(std::isnan(maxima[0]));
  CHECK(maxima[1] == -1);
}

TEST_CASE("a sweep's launches share a grid for each kernel, and the finishing ones come last") {
  CodeT code;
  code.kernels = {"finish", "sum", "scale"};
  SweepT sweep;
  const auto add = [&](Index function, Index finish, Index blocks, std::uint64_t argument) {
    append(sweep.launches) = {.function = function,
                              .finish = finish,
                              .arguments = {argument},
                              .units = perRow(10 * blocks),
                              .threads = 64,
                              .blocks = blocks,
                              .finish_blocks = finish < 0 ? 0 : 1};
  };
  add(1, 0, 3, 64);
  add(2, -1, 5, 128);
  add(1, 0, 4, 1088);
  const gpu::SweepCalls calls(sweep, code, {.arena = 10'000, .hostOffset = 1024, .host = 20'000});
  CHECK(std::ranges::equal(calls.table(), std::array{0, 30, 10'064, 3, 40, 20'064, // sum
                                                     0, 50, 10'128,                // scale
                                                     0, 30, 10'064, 1, 40, 20'064}));
  std::vector<std::string> grids;
  for (const gpu::Call &call : calls.callsFor({.rows = 1}, 0))
    grids.push_back(call.kernel + " " + std::to_string(call.blocks * call.threads));
  CHECK(grids == std::vector<std::string>{"sum 448", "scale 320", "finish 512"});
}

} // namespace
} // namespace dtc::test
