// Communication commands, on every mesh that the launcher's ranks can form.
#include "runtime/comm/Communicator.h"
#include "runtime/executor/Session.h"
#include "runtime/executor/Validate.h"
#include "runtime/format/Floats.h"
#include "test/unit/runtime/Support.h"
#include "test/unit/runtime/TestedDevice.h"

#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <random>

namespace {
thread_local std::size_t allocations = 0;
} // namespace

void *operator new(std::size_t bytes, const std::nothrow_t &tag) noexcept {
  ++allocations;
  return std::malloc(std::max<std::size_t>(bytes, 1));
}
void *operator new(std::size_t bytes) {
  if (void *memory = operator new(bytes, std::nothrow))
    return memory;
  throw std::bad_alloc();
}
void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, std::size_t bytes) noexcept { std::free(memory); }

namespace dtc::test {
namespace {

using namespace format;
using Floats = std::vector<float>;

constexpr std::int64_t kMicroBatch = 2;
constexpr int kSlots = 2;

runtime::Communicator &joinedRanks() {
  static const std::unique_ptr<runtime::Communicator> communicator =
      runtime::startedByLauncher() ? runtime::createMpiCommunicator()
                                   : runtime::createSoloCommunicator();
  return *communicator;
}

std::vector<Mesh> meshesOf(int ranks) {
  std::vector<Mesh> meshes;
  for (int data = 1; data <= ranks; ++data)
    for (int shard = 1; shard <= data; ++shard)
      for (int tensor = 1; data * tensor <= ranks; ++tensor)
        if (data % shard == 0 && ranks % (data * tensor) == 0)
          meshes.emplace_back(data, shard, tensor, ranks / (data * tensor));
  return meshes;
}

Mesh eachMesh() { return GENERATE(from_range(meshesOf(joinedRanks().size()))); }

/// Every input of every row is `value`.
struct Rows final : runtime::BatchSource {
  explicit Rows(std::int64_t count, std::int64_t value = 0) : count(count), value(value) {}
  std::int64_t rows() const override { return count; }
  void read(const InputT &input, std::int64_t row, std::span<std::byte> to) const override {
    std::memcpy(to.data(), &value, sizeof value);
  }
  std::string describe(const InputT &input, std::int64_t row) const override { return "a row"; }

  std::int64_t count;
  std::int64_t value;
};

/// Stages whose arenas are one state of floats, which starts differently on each rank.
struct Layout {
  explicit Layout(const Mesh &mesh, std::int64_t floats = 64) : mesh(mesh), floats(floats) {
    program->target = testedTarget();
    program->mesh = mesh;
    program->slots = kSlots;
    program->micro_batch_size = kMicroBatch;
    program->batch_size = kSlots * kMicroBatch * mesh.data();
    for (int index = 0; index < mesh.pipeline(); ++index) {
      StageT &stage = append(program->stages);
      stage.host_offset = stage.arena_bytes = at(floats);
      append(stage.states) = {.name = "all", .shape = {floats}, .whole_shape = {floats}};
      stage.step = std::make_unique<EntryPointT>();
    }
  }

  static std::uint64_t at(std::int64_t index) { return index * sizeof(float); }
  static float firstValue(int rank, std::int64_t index) {
    return static_cast<float>((std::int64_t{100} * rank * rank) + (index % 97));
  }
  Floats firstValues(int rank) const {
    Floats values(floats);
    for (std::int64_t index = 0; index < floats; ++index)
      values[index] = firstValue(rank, index);
    return values;
  }
  static float sumAt(std::int64_t index, const std::vector<int> &ranks) {
    return std::accumulate(ranks.begin(), ranks.end(), 0.F,
                           [&](float sum, int rank) { return sum + firstValue(rank, index); });
  }

  Commands &stepOf(int stage) const { return program->stages[stage]->step->commands; }
  template <typename T>
  void addToAll(int slot, const T &operation) const {
    for (int stage = 0; stage < mesh.pipeline(); ++stage)
      addCommand(stepOf(stage), slot, operation);
  }
  void waitFor(int tickets) const {
    while (tickets-- > 0)
      addToAll(-1, WaitT{.ticket = tickets});
  }

  /// The arena after a step on a batch of `rows`, from the first values.
  Floats run(std::int64_t rows) { return run(rows, firstValues(joinedRanks().rank())); }
  Floats run(std::int64_t rows, Floats values) {
    if (!session)
      session.emplace(dtc::Program(program), joinedRanks(), 1, testedCudaOptions());
    const StateT &all = *session->stage().states.front();
    session->writeState(all, 0, std::as_bytes(std::span(values)));
    const std::size_t before = allocations;
    session->step(Rows(rows));
    stepAllocations = allocations - before;
    session->readState(all, 0, std::as_writable_bytes(std::span(values)));
    return values;
  }

  Mesh mesh;
  std::int64_t floats;
  std::shared_ptr<ProgramT> program = std::make_shared<ProgramT>();
  std::optional<runtime::Session> session;
  std::size_t stepAllocations = 0;
};

CollectiveT collective(CollectiveKind kind, Axis axis, const Segment &segment, int ticket) {
  return {.kind = kind, .axis = axis, .segments = {segment}, .ticket = ticket};
}

TEST_CASE("a rank's coordinates give its place and its groups") {
  const Mesh mesh(4, 2, 3, 2);
  constexpr int kRank = (((3 * 2) + 1) * 3) + 2;
  CHECK(rankCount(mesh) == 24);
  CHECK(stageOf(mesh, kRank) == 1);
  CHECK(groupOf(mesh, kRank, Axis::Tensor) == std::vector{21, 22, 23});
  CHECK(groupOf(mesh, kRank, Axis::Pipeline) == std::vector{20, 23});
  CHECK(groupOf(mesh, kRank, Axis::Data) == std::vector{5, 11, 17, 23});
  CHECK(groupOf(mesh, kRank, Axis::Shard) == std::vector{17, 23});
  CHECK(groupOf(mesh, kRank, Axis::Copy) == std::vector{11, 23});
}

TEST_CASE("each rank finds its coordinates in its state", "[mpi][wide]") {
  Layout layout(eachMesh());
  for (const auto &stage : layout.program->stages)
    for (const Axis axis : EnumValuesAxis())
      append(stage->states) = {.name = EnumNameAxis(axis),
                               .role = Role::Derived,
                               .type = ElementType::I64,
                               .offset = static_cast<std::uint64_t>(axis) * 8,
                               .coordinate = axis};
  const runtime::Session session(dtc::Program(layout.program), joinedRanks(), 1);
  const auto read = [&](Axis axis) {
    std::int64_t value = -1;
    session.readState(*session.stage().states[1 + static_cast<int>(axis)], 0,
                      std::as_writable_bytes(std::span(&value, 1)));
    return value;
  };
  const Mesh &mesh = layout.mesh;
  CHECK((((read(Axis::Data) * mesh.pipeline()) + read(Axis::Pipeline)) * mesh.tensor()) +
            read(Axis::Tensor) ==
        joinedRanks().rank());
  CHECK((read(Axis::Copy) * mesh.shard()) + read(Axis::Shard) == read(Axis::Data));
  CHECK(&session.stage() == layout.program->stages[read(Axis::Pipeline)].get());
}

TEST_CASE("collectives of all kinds run along all axes at once, and allocate nothing",
          "[mpi][wide][device]") {
  constexpr std::int64_t kRuns = 3;
  constexpr std::int64_t kLength = 2;
  constexpr std::int64_t kPiece = kRuns * kLength;
  const int rank = joinedRanks().rank();
  const std::int64_t room = kPiece * (joinedRanks().size() + 1);
  Layout layout(eachMesh(), 20 * room);
  const Floats first = layout.firstValues(rank);
  Floats expected = first;
  int ticket = 0;
  for (const Axis axis : EnumValuesAxis()) {
    const std::vector<int> group = groupOf(layout.mesh, rank, axis);
    const std::int64_t sum = ticket * room;
    layout.addToAll(
        -1,
        AllReduceT{.axis = axis, .offset = Layout::at(sum), .count = fixed(5), .ticket = ticket++});
    for (std::int64_t i = sum; i < sum + 5; ++i)
      expected[i] = Layout::sumAt(i, group);

    for (const CollectiveKind kind : EnumValuesCollectiveKind()) {
      const std::int64_t piece = ticket * room;
      const std::int64_t whole = piece + kPiece;
      layout.addToAll(-1, collective(kind, axis,
                                     {Layout::at(piece), Layout::at(whole), fixed(kRuns), kLength},
                                     ticket++));
      for (std::int64_t i = 0; i < kPiece * std::ssize(group); ++i) {
        const int owner = group[i / kLength % group.size()];
        const std::int64_t inPiece =
            piece + (i / kLength / std::ssize(group) * kLength) + (i % kLength);
        if (kind == CollectiveKind::AllGather)
          expected[whole + i] = Layout::firstValue(owner, inPiece);
        else if (owner == rank)
          expected[inPiece] =
              kind == CollectiveKind::Take ? first[whole + i] : Layout::sumAt(whole + i, group);
      }
    }
  }
  layout.waitFor(ticket);
  CHECK(layout.run(1) == expected);
  CHECK(layout.run(1) == expected);
  if (!testsCuda())
    CHECK(layout.stepAllocations == 0);
}

TEST_CASE("16-bit sums are rounded once, and a maximum keeps NaN", "[mpi][wide][device]") {
  const int rank = joinedRanks().rank();
  const int ranks = joinedRanks().size();
  Layout layout(replicated(ranks));
  // A float of the arena holds two of these. Above 256 only even numbers are stored.
  const auto pairOf = [](float first, float second) {
    return std::bit_cast<float>(std::array{narrow<BFloat16>(first), narrow<BFloat16>(second)});
  };
  Floats values(layout.floats, pairOf(rank == 0 ? 256 : 1, rank == ranks - 1 ? -256 : -1));
  const auto total = static_cast<float>(255 + ranks);
  Floats expected = values;
  layout.addToAll(-1, AllReduceT{.type = ElementType::BF16, .count = fixed(8), .ticket = 0});
  layout.addToAll(-1, CollectiveT{.kind = CollectiveKind::ReduceScatter,
                                  .type = ElementType::BF16,
                                  .segments = {{Layout::at(4), Layout::at(10), fixed(1), 2},
                                               {Layout::at(5), Layout::at(20), fixed(3), 2}},
                                  .ticket = 1});
  std::fill_n(expected.begin(), 8, pairOf(total, -total));

  values[8] = static_cast<float>(-rank);
  values[9] = rank == ranks / 2 ? NAN : 1;
  expected[8] = expected[9] = 0;
  layout.addToAll(-1,
                  AllReduceT{.max = true, .offset = Layout::at(8), .count = fixed(2), .ticket = 2});
  layout.waitFor(3);
  Floats found = layout.run(1, values);
  CHECK(std::isnan(std::exchange(found[9], 0)));
  CHECK(found == expected);
}

TEST_CASE("tensor ranks and stages follow their slot's rows, and skip an empty one",
          "[mpi][wide][device]") {
  const int rank = joinedRanks().rank();
  Layout layout(eachMesh(), 200);
  const Mesh &mesh = layout.mesh;
  // Slot 1 has a sum at 0, a piece at 10 and its whole at 50, and passes 20 on to 30.
  layout.addToAll(1, AllReduceT{.axis = Axis::Tensor, .count = perRow(3), .ticket = 0});
  layout.addToAll(1, collective(CollectiveKind::AllGather, Axis::Tensor,
                                {Layout::at(10), Layout::at(50), perRow(1), 1}, 1));
  for (int stage = 0; stage < mesh.pipeline(); ++stage) {
    ExchangeT exchange = {.ticket = 2};
    for (const auto &[bytes, shift] : {std::pair{perRow(4), 0}, {fixed(4), 5}}) {
      if (stage > 0)
        exchange.transfers.emplace_back(false, stage - 1, 1, Layout::at(30 + shift), bytes);
      if (stage + 1 < mesh.pipeline())
        exchange.transfers.emplace_back(true, stage + 1, 1, Layout::at(20 + shift), bytes);
    }
    addCommand(layout.stepOf(stage), -1, exchange);
  }
  layout.waitFor(3);

  const std::vector<int> group = groupOf(mesh, rank, Axis::Tensor);
  const std::int64_t firstSlots = kMicroBatch * mesh.data();
  for (const std::int64_t more : {firstSlots, std::int64_t{1}, std::int64_t{0}}) {
    const std::int64_t rows = std::clamp<std::int64_t>(
        more - (kMicroBatch * coordinateOf(mesh, rank, Axis::Data)), 0, kMicroBatch);
    Floats expected = layout.firstValues(rank);
    for (std::int64_t i = 0; i < 3 * rows; ++i)
      expected[i] = Layout::sumAt(i, group);
    for (std::int64_t i = 0; i < rows * mesh.tensor(); ++i)
      expected[50 + i] = Layout::firstValue(group[i % mesh.tensor()], 10 + (i / mesh.tensor()));
    for (std::int64_t i = 0; stageOf(mesh, rank) > 0 && i < rows; ++i) {
      expected[30 + i] = Layout::firstValue(rank - mesh.tensor(), 20 + i);
      expected[35] = Layout::firstValue(rank - mesh.tensor(), 25);
    }
    CHECK(layout.run(firstSlots + more) == expected);
    CHECK((layout.session->bytesSent() > 0) == (more > 0 && rankCount(mesh) > mesh.data()));
  }
}

TEST_CASE("every rank learns what the busiest stage sent", "[.mpi][device]") {
  const int last = joinedRanks().size() - 1;
  Layout layout({1, 1, 1, last + 1});
  for (const auto &[stage, peer] : {std::pair{0, last}, {last, 0}}) {
    addCommand(layout.stepOf(stage), -1,
               ExchangeT{.transfers = {{stage == 0, peer, -1, 0, fixed(8)},
                                       {stage != 0, peer, -1, 8, fixed(40)}}});
    addCommand(layout.stepOf(stage), -1, WaitT());
  }
  layout.run(1);
  CHECK(layout.session->bytesSent() == 40);
}

// Each stage runs its part of one random sequence, which would finish on a single in-order stream.
// The messages are too long for MPI to buffer, and the waits come in an order of each stage's own.
TEST_CASE("stages that overlap exchanges with sums along any axes never deadlock",
          "[.mpi][wide][device]") {
  constexpr std::int64_t kCount = 40'000;
  constexpr int kOperations = 24;
  const int rank = joinedRanks().rank();
  Layout layout(eachMesh(), kOperations * kCount);
  const Mesh &mesh = layout.mesh;
  const int ownStage = stageOf(mesh, rank);
  Floats expected = layout.firstValues(rank);
  std::vector<std::vector<int>> open(mesh.pipeline());
  std::mt19937 rng(mesh.data() + (8 * mesh.shard()) + (64 * mesh.tensor()));
  const auto draw = [&](std::size_t limit) { return static_cast<int>(rng() % limit); };
  const auto waitForOne = [&](int stage) {
    std::swap(open[stage][draw(open[stage].size())], open[stage].back());
    addCommand(layout.stepOf(stage), -1, WaitT{.ticket = open[stage].back()});
    open[stage].pop_back();
  };
  for (int ticket = 0; ticket < kOperations; ++ticket) {
    const std::uint64_t offset = Layout::at(ticket * kCount);
    const auto start = [&](int stage, const auto &operation, const std::vector<int> &sources) {
      addCommand(layout.stepOf(stage), -1, operation);
      open[stage].push_back(ticket);
      if (draw(3) == 0)
        waitForOne(stage);
      for (std::int64_t i = ticket * kCount; stage == ownStage && i < (ticket + 1) * kCount; ++i)
        expected[i] = Layout::sumAt(i, sources);
    };
    const int one = draw(mesh.pipeline());
    const int other = draw(mesh.pipeline());
    const int oneRank = rankAt(mesh, rank, Axis::Pipeline, one);
    AllReduceT sum = {.offset = offset, .count = fixed(kCount), .ticket = ticket};
    if (one == other) {
      sum.axis = static_cast<Axis>(draw(static_cast<int>(Axis::Pipeline)));
      start(one, sum, groupOf(mesh, rank, sum.axis));
    } else if (draw(2) == 0) {
      sum.axis = Axis::Pipeline;
      sum.among = {std::min(one, other), std::max(one, other)};
      for (int stage = 0; stage < mesh.pipeline(); ++stage)
        start(stage, sum,
              stage == one || stage == other
                  ? std::vector{oneRank, rankAt(mesh, rank, Axis::Pipeline, other)}
                  : std::vector{rank});
    } else {
      for (const auto &[stage, peer] : {std::pair{one, other}, {other, one}})
        start(stage,
              ExchangeT{.transfers = {{stage == one, peer, -1, offset, fixed(4 * kCount)}},
                        .ticket = ticket},
              {oneRank});
    }
  }
  for (int stage = 0; stage < mesh.pipeline(); ++stage)
    while (!open[stage].empty())
      waitForOne(stage);
  CHECK((layout.run(1) == expected));
}

TEST_CASE("any rank can find a bad row that only the last stage reads", "[mpi]") {
  const Layout layout({1, 1, 1, joinedRanks().size()});
  append(layout.program->stages.back()->inputs) = {.name = "labels",
                                                   .type = ElementType::I64,
                                                   .slot_offsets = {0, 16},
                                                   .bounds = {{0, 1, 3, false}}};
  runtime::Session session(dtc::Program(layout.program), joinedRanks(), 1);
  session.checkAllRows(Rows(1, 2));
  CHECK_REFUSED(session.checkAllRows(Rows(1, 3)), "input 'labels' holds 3");
}

TEST_CASE("malformed communication is refused") {
  Layout layout({2, 2, 2, 2});
  const auto refuses = [&](int slot, const auto &operation, const char *cause) {
    layout.stepOf(1).clear();
    addCommand(layout.stepOf(1), slot, operation);
    addCommand(layout.stepOf(1), -1, WaitT());
    CHECK_REFUSED(runtime::validate(*layout.program),
                  std::string("in stage 1, command 0 of step ") + cause);
  };
  const auto gather = [](Axis axis, std::uint64_t whole, Extent runs) {
    return collective(CollectiveKind::AllGather, axis, {0, whole, runs, 4}, 0);
  };
  const auto exchange = [](const Transfer &transfer) { return ExchangeT{.transfers = {transfer}}; };
  refuses(-1, AllReduceT{.axis = static_cast<Axis>(9)}, "names no axis");
  refuses(-1, TopKT{.count = INT64_MIN}, "has a size that is negative");
  refuses(-1, AllReduceT{.among = {1, 0}}, "is among");
  refuses(-1, AllReduceT{.among = {0, 2}}, "is among");
  refuses(-1, AllReduceT{.max = true, .nonzeros = 0}, "is a sparse maximum");
  refuses(-1, AllReduceT{.type = ElementType::F64, .count = fixed(33)}, "reaches outside");
  refuses(-1, AllReduceT{.axis = Axis::Tensor, .count = perRow(1)}, "counts the rows of no slot");
  refuses(0, AllReduceT{.axis = Axis::Data}, "is a collective that a replica");
  refuses(0, gather(Axis::Shard, 16, fixed(1)), "is a collective that a replica");
  refuses(0, gather(Axis::Tensor, 16, perRow(1)), "has a piece that overlaps");
  refuses(-1, gather(Axis::Tensor, 240, fixed(1)), "reaches outside");
  refuses(-1, CollectiveT{.kind = CollectiveKind::ReduceScatter, .type = ElementType::Bool},
          "is a sum in bool");
  refuses(-1, exchange({true, 1, -1, 0, fixed(4)}), "has a peer");
  refuses(-1, exchange({true, 2, -1, 0, fixed(4)}), "has a peer");
  refuses(-1, exchange({true, 0, kSlots, 0, fixed(4)}), "names no slot");
  refuses(-1, exchange({false, 0, 0, 0, perRow(129)}), "reaches outside");
}

TEST_CASE("a mesh, a cut or a coordinate that does not fit is refused") {
  const Layout layout({2, 2, 2, 1}, 6);
  ProgramT &program = *layout.program;
  StateT &state = *program.stages.front()->states.front();
  state.whole_shape = {15};
  state.cuts = {{Axis::Tensor, 0, 3, 15}, {Axis::Shard, 0, 3, 9}};
  runtime::validate(program);
  state.cuts.back() = {Axis::Shard, 0, 1, 9};
  CHECK_REFUSED(runtime::validate(program), "is not the piece that its cuts leave");
  state.cuts.back() = {Axis::Shard, 0, 3, 15};
  CHECK_REFUSED(runtime::validate(program), "has a cut that does not fit");
  state.cuts.clear();
  CHECK_REFUSED(runtime::validate(program), "is not the piece that its cuts leave");
  for (const Shape &shape : {Shape{-2}, Shape{1LL << 62}, Shape{0, 1LL << 40, 1LL << 40}}) {
    const Shape sound = std::exchange(state.whole_shape, shape);
    CHECK_REFUSED(runtime::validate(program), "state all has a size that is negative or too large");
    state.whole_shape = sound;
  }
  state.coordinate = Axis::Data;
  CHECK_REFUSED(runtime::validate(program), "cannot hold a coordinate");
  for (const Mesh &mesh :
       {Mesh(2, 2, 2, 2), Mesh(3, 2, 1, 1), Mesh(1, 1, 0, 1), Mesh(65536, 1, 65536, 1)}) {
    program.mesh = mesh;
    CHECK_REFUSED(runtime::validate(program), "its mesh");
  }
}

} // namespace
} // namespace dtc::test
