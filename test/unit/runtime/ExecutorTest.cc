// Loops, branches, and the entry points around the steps.
#include "dtc/Trainer.h"
#include "runtime/comm/Communicator.h"
#include "runtime/executor/Session.h"
#include "runtime/format/Serialize.h"
#include "runtime/format/Sizes.h"
#include "runtime/format/Version.h"
#include "test/unit/runtime/Support.h"

#include <mpi.h>
#include <unistd.h>

#include <cstring>

namespace dtc::test {
namespace {

using namespace format;
using dtc::Program;

/// The whole arena.
struct Memory {
  HostKernel kernel;
  void (*actions[8])(Memory &);
  std::int64_t nonzeros;
  float x, weight, derived, outer, inner, count, scale;
  bool outerFlag, innerFlag;
  float gradient[100];
};

void callAction(void *const *arguments, const Slot *slot, std::int64_t begin, std::int64_t end) {
  (*static_cast<void (**)(Memory &)>(arguments[1]))(*static_cast<Memory *>(arguments[0]));
}

BranchT branchOn(std::uint64_t flag) {
  BranchT branch;
  branch.flag = flag;
  return branch;
}

LoopT makeLoop(const char *name, std::uint64_t flag, std::int64_t maxTrips) {
  LoopT loop;
  loop.name = name;
  loop.flag = flag;
  loop.max_trips = maxTrips;
  return loop;
}

/// A program whose commands are C++ functions. It takes one `x` a replica, and its loss is `count`.
struct Script {
  explicit Script(int replicas = 1) {
    program->version = programVersion();
    program->mesh = replicated(replicas);
    program->batch_size = replicas;
    program->micro_batch_size = program->slots = 1;
    stage.arena_bytes = sizeof(Memory);
    stage.code = trampolines();
    setConstant(offsetof(Memory, kernel), HostKernel{callAction});
    append(stage.states) = {.name = "weight", .offset = offsetof(Memory, weight)};
    append(stage.inputs) = {.name = "x", .slot_offsets = {offsetof(Memory, x)}};
    stage.startup = std::make_unique<EntryPointT>();
    for (auto *entry : {&stage.step, &stage.eval}) {
      *entry = std::make_unique<EntryPointT>();
      for (const char *name : {"loss", "grad_norm", "learning_rate", "weight"})
        append((*entry)->outputs) = {.name = name, .offset = offsetof(Memory, count)};
    }
  }

  template <typename T>
  void setConstant(std::uint64_t offset, T value) const {
    const auto *bytes = reinterpret_cast<const std::uint8_t *>(&value);
    append(stage.constants) = {.offset = offset, .bytes = {bytes, bytes + sizeof value}};
  }

  void act(Commands &commands, void (*action)(Memory &), int slot = -1) {
    const std::uint64_t offset = offsetof(Memory, actions) + (actions++ * sizeof action);
    setConstant(offset, action);
    SweepT sweep;
    sweep.launches.push_back(makeLaunch({0, offset}, fixed(1), 1));
    addCommand(commands, slot, std::move(sweep));
  }

  /// Counts the pairs j < i < x in which j is even.
  Commands countPairs() {
    BranchT branch = branchOn(offsetof(Memory, innerFlag));
    act(branch.if_set, [](Memory &m) { ++m.count; });
    LoopT inner = makeLoop("inner", offsetof(Memory, innerFlag), 9);
    act(inner.body, [](Memory &m) { m.innerFlag = static_cast<int>(m.inner) % 2 == 0; });
    addCommand(inner.body, 0, std::move(branch));
    act(inner.body, [](Memory &m) { m.innerFlag = ++m.inner < m.outer; });
    LoopT outer = makeLoop("outer", offsetof(Memory, outerFlag), 5);
    act(outer.body, [](Memory &m) { m.innerFlag = (m.inner = 0) < m.outer; });
    addCommand(outer.body, 0, std::move(inner));
    act(outer.body, [](Memory &m) { m.outerFlag = ++m.outer < m.x; });
    Commands commands;
    act(commands, [](Memory &m) { m.outerFlag = (m.count = m.outer = 0) < m.x; });
    addCommand(commands, 0, std::move(outer));
    return commands;
  }

  static void addSum(Commands &commands, const AllReduceT &allReduce) {
    addCommand(commands, -1, allReduce);
    addCommand(commands, -1, WaitT{.ticket = allReduce.ticket});
  }

  Commands &step() const { return stage.step->commands; }
  Trainer start() const { return Trainer(Program(program)); }

  std::shared_ptr<ProgramT> program = std::make_shared<ProgramT>();
  StageT &stage = append(program->stages);
  std::size_t actions = 0;
};

const AllReduceT kSumOfCounts = {.offset = offsetof(Memory, count), .count = fixed(1)};

StepResult stepOn(Trainer &trainer, const std::vector<float> &x) {
  return trainer.step({{"x", {x, {std::ssize(x)}}}});
}

Evaluation evaluateOn(Trainer &trainer, const std::vector<float> &x) {
  return trainer.evaluate({{"x", {x, {std::ssize(x)}}}});
}

TEST_CASE_METHOD(Script, "nested loops take as many trips as the data asks, up to their limit") {
  step() = countPairs();
  stage.eval = std::make_unique<EntryPointT>(*stage.step);
  Trainer trainer = start();
  CHECK_FAILS(evaluateOn(trainer, {6}), "max_trips of 5, before the first step");
  CHECK(stepOn(trainer, {4}).loss == 4);
  CHECK(stepOn(trainer, {0}).loss == 0);
  CHECK(stepOn(trainer, {5}).loss == 6);
  CHECK_FAILS(evaluateOn(trainer, {6}), "in the evaluation after step 3");
  CHECK_FAILS(stepOn(trainer, {6}),
              "the loop 'outer' needs more trips than its max_trips of 5, at step 4");
}

TEST_CASE("ranks differ in their trips, and one with no rows skips its loop", "[.mpi]") {
  const int ranks = runtime::createMpiCommunicator()->size();
  Script script(ranks);
  script.step() = script.countPairs();
  Script::addSum(script.step(), kSumOfCounts);
  Trainer trainer = script.start();
  CHECK(stepOn(trainer, {2, 5}).loss == 7);
  // The second rank's x is still 5.
  CHECK(stepOn(trainer, {4}).loss == 4);
}

TEST_CASE("a loop past its limit on one rank throws on all", "[.mpi]") {
  Script script(launchedRanks());
  script.step() = script.countPairs();
  Script::addSum(script.step(), kSumOfCounts);
  Trainer trainer = script.start();
  const std::string cause = "the loop 'outer' needs more trips";
  CHECK_FAILS(stepOn(trainer, {1, 6}), trainer.rank() == 1 ? cause : "rank 1 failed: " + cause);
  CHECK_FAILS(stepOn(trainer, {1, 1}), "out of use after an earlier failure");
  CHECK_FAILS(trainer.finish(), cause);

  trainer = script.start();
  CHECK(stepOn(trainer, {2, 5}).loss == 7);
}

TEST_CASE("ranks that wait too long throw, and so does the one that comes late", "[.mpi]") {
  const auto others = runtime::createMpiCommunicator();
  Script script(others->size());
  Script::addSum(script.step(), kSumOfCounts);
  Trainer trainer(Program(script.program), {.timeout = std::chrono::seconds(1)});
  if (trainer.rank() != 1)
    CHECK_FAILS(stepOn(trainer, {0}), "timed out after 1 s: no answer from rank 1");
  others->barrier();
  if (trainer.rank() == 1)
    CHECK_FAILS(stepOn(trainer, {0}), "another rank has timed out");
}

// CMakeLists.txt gives each of the next two a job of its own.

TEST_CASE("a program that has started MPI can end it after a failure", "[.own-mpi]") {
  MPI_Init(nullptr, nullptr);
  Script script(2);
  script.step() = script.countPairs();
  Script::addSum(script.step(), kSumOfCounts);
  Trainer trainer = script.start();
  CHECK(stepOn(trainer, {2, 5}).loss == 7);
  CHECK_FAILS(stepOn(trainer, {6, 1}), "max_trips");
  CHECK(MPI_Finalize() == MPI_SUCCESS);
}

TEST_CASE("a process ends though another rank never does", "[.lost-rank]") {
  const auto others = runtime::createMpiCommunicator();
  if (others->rank() == 1)
    ::pause();
  Script script(2);
  CHECK_FAILS(Trainer(Program(script.program), {.timeout = std::chrono::milliseconds(50)}),
              "waiting for the other ranks to start");
}

/// Rows that all hold `x`.
struct EqualRows final : runtime::BatchSource {
  EqualRows(float x, int copies) : x(x), copies(copies) {}
  std::int64_t rows() const override { return copies; }
  void read(const InputT &input, std::int64_t row, std::span<std::byte> to) const override {
    std::memcpy(to.data(), &x, sizeof x);
  }
  std::string describe(const InputT &input, std::int64_t row) const override { return {}; }

  float x;
  int copies;
};

TEST_CASE("the bytes sent follow the branch taken and the sparsity", "[.mpi]") {
  const auto communicator = runtime::createMpiCommunicator();
  const std::uint64_t ranks = communicator->size();
  Script script(communicator->size());
  script.act(script.step(), [](Memory &m) {
    m.nonzeros = static_cast<std::int64_t>(m.x);
    m.outerFlag = m.x > 0;
    m.gradient[7] = 3;
  });
  BranchT branch = branchOn(offsetof(Memory, outerFlag));
  Script::addSum(branch.if_set, {.nonzeros = offsetof(Memory, nonzeros),
                                 .offset = offsetof(Memory, gradient),
                                 .count = fixed(96)});
  script.act(branch.if_set, [](Memory &m) { m.count = m.gradient[7]; });
  script.act(branch.otherwise, [](Memory &m) { m.count = -1; });
  addCommand(script.step(), -1, std::move(branch));

  runtime::Session session(Program(script.program), *communicator, 1);
  session.startUp();
  const auto sentWith = [&](float nonzeros, float loss) {
    CHECK(session.step(EqualRows(nonzeros, communicator->size())).at("loss") == loss);
    return session.bytesSent();
  };
  const auto sum = static_cast<float>(3 * ranks);
  CHECK(sentWith(2, sum) == 16 * (ranks - 1));
  CHECK(sentWith(0, -1) == 0);
  CHECK(sentWith(48, sum) == 768 * (ranks - 1) / ranks);
}

TEST_CASE("malformed control flow is refused") {
  Script script(2);
  BranchT branch;
  int slot = -1;
  std::string expected;
  SECTION("a flag outside") {
    branch.flag = sizeof(Memory);
    expected = "command 0 of step reaches outside";
  }
  SECTION("a nested command outside") {
    addCommand(branch.otherwise, -1, TopKT{.count = sizeof(Memory)});
    expected = "command 0 of command 0 of step reaches outside";
  }
  SECTION("a tape outside") {
    addCommand(branch.if_set, -1, TapeCopyT{.rows = perRow(1), .entries = 999, .entry_bytes = 4});
    expected = "reaches outside";
  }
  SECTION("a wait in another list") {
    addCommand(script.step(), -1, kSumOfCounts);
    addCommand(branch.if_set, -1, WaitT());
    expected = "waits for nothing";
  }
  SECTION("a ticket used twice") {
    Script::addSum(branch.if_set, kSumOfCounts);
    Script::addSum(branch.otherwise, kSumOfCounts);
    expected = "not free";
  }
  SECTION("a sum that an empty slot would skip") {
    Script::addSum(branch.if_set, kSumOfCounts);
    slot = 0;
    expected = "would skip";
  }
  SECTION("a sum of integers") {
    Script::addSum(branch.if_set, {.type = ElementType::I64});
    expected = "a sum in int64";
  }
  addCommand(script.step(), slot, std::move(branch));
  CHECK_REFUSED(runtime::Session(Program(script.program), *runtime::createSoloCommunicator(), 1),
                expected);
}

TEST_CASE_METHOD(Script, "the deepest nesting survives a file, and a deeper one is refused") {
  const auto nest = [&] {
    BranchT branch = branchOn(offsetof(Memory, outerFlag));
    branch.otherwise.swap(step());
    addCommand(step(), -1, std::move(branch));
  };
  act(step(), [](Memory &m) { m.count = 9; });
  for (int depth = 0; depth < kMaxNesting; ++depth)
    nest();
  Trainer trainer(deserialize(serialize(Program(program)), "nested"));
  CHECK(stepOn(trainer, {0}).loss == 9);
  nest();
  CHECK_REFUSED(start(), "nested more than 64 deep");
}

TEST_CASE_METHOD(Script, "derived state follows start-up, a written parameter, and the finish") {
  stage.refresh = std::make_unique<EntryPointT>();
  stage.finish = std::make_unique<EntryPointT>();
  act(stage.startup->commands, [](Memory &m) { m.weight = 3; });
  act(stage.refresh->commands, [](Memory &m) { m.derived = 2 * m.weight; });
  act(stage.finish->commands, [](Memory &m) { ++m.weight; });
  for (auto *commands : {&step(), &stage.eval->commands})
    act(*commands, [](Memory &m) { m.count = m.derived; });

  Trainer trainer = start();
  CHECK(stepOn(trainer, {0}).loss == 6);
  trainer.setParameter("weight", Tensor{{}, {5}}.view());
  CHECK(stepOn(trainer, {0}).loss == 10);
  trainer.finish();
  CHECK(trainer.parameter("weight").values == std::vector<float>{6});
  CHECK(evaluateOn(trainer, {0}).loss == 12);
}

TEST_CASE_METHOD(Script, "a step's result tells of loss scaling") {
  append(stage.step->outputs) = {.name = "loss_scale", .offset = offsetof(Memory, scale)};
  append(stage.step->outputs) = {.name = "skipped", .offset = offsetof(Memory, x)};
  setConstant(offsetof(Memory, scale), 128.F);
  Trainer trainer = start();
  CHECK(stepOn(trainer, {0}).lossScale == 128);
  CHECK(!stepOn(trainer, {0}).skipped);
  CHECK(stepOn(trainer, {1}).skipped);
}

} // namespace
} // namespace dtc::test
