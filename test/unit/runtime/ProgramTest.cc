// Programs as files, and as the Trainer runs them.
#include "dtc/Error.h"
#include "dtc/Trainer.h"
#include "runtime/comm/Communicator.h"
#include "runtime/format/Serialize.h"
#include "runtime/format/Version.h"
#include "runtime/io/Checksum.h"
#include "test/unit/runtime/Support.h"

#include <unistd.h>

#include <fstream>

namespace dtc::test {
namespace {

using namespace format;
using dtc::Program;
namespace fs = std::filesystem;

constexpr std::int64_t kSlots = 2;
constexpr std::int64_t kMicroBatch = 2;
// The arena.
constexpr std::uint64_t kKernel = 0;
constexpr std::uint64_t kTable = 64;
constexpr std::uint64_t kSums = 128;
constexpr std::uint64_t kIds = 192;

/// Sums table[id] times the row's place in the batch, counted from 1.
void weighRows(void *const *arguments, const Slot *slot, std::int64_t begin, std::int64_t end) {
  const auto *table = static_cast<const float *>(arguments[1]);
  const auto *ids = static_cast<const std::int64_t *>(arguments[2]);
  float sum = 0;
  for (std::int64_t row = begin; row < end; ++row)
    sum += ids[row] < 0 ? 0 : table[ids[row]] * static_cast<float>(slot->firstRow + row + 1);
  *static_cast<float *>(arguments[3]) = sum;
}

/// Its `loss` is weighRows over all ranks' first slots, and its other outputs that over their
/// second ones.
std::shared_ptr<ProgramT> makeProgram(int replicas = 1) {
  auto program = std::make_shared<ProgramT>();
  program->version = programVersion();
  program->mesh = replicated(replicas);
  program->batch_size = replicas * kSlots * kMicroBatch;
  program->micro_batch_size = kMicroBatch;
  program->slots = kSlots;
  StageT &stage = append(program->stages);
  stage.arena_bytes = 256;
  stage.code = trampolines();

  const HostKernel kernel = weighRows;
  const auto *address = reinterpret_cast<const std::uint8_t *>(&kernel);
  append(stage.constants) = {.offset = kKernel, .bytes = {address, address + sizeof kernel}};
  append(stage.states) = {.name = "table", .shape = {3}, .whole_shape = {3}, .offset = kTable};
  append(stage.states) = {
      .name = "sums", .role = Role::Counter, .shape = {2}, .whole_shape = {2}, .offset = kSums};
  append(stage.inputs) = {.name = "ids",
                          .type = ElementType::I64,
                          .slot_offsets = {kIds, kIds + 16},
                          .bounds = {{0, 1, 3, true}}};

  EntryPointT step;
  for (int slot = 0; slot < kSlots; ++slot) {
    const std::uint64_t sum = kSums + (slot * sizeof(float));
    SweepT sweep;
    sweep.launches.push_back(makeLaunch({kKernel, kTable, stage.inputs[0]->slot_offsets[slot], sum},
                                        perRow(1), kMicroBatch));
    addCommand(step.commands, slot, std::move(sweep));
    addCommand(step.commands, slot, ZeroIfEmptyT{.offset = sum, .bytes = sizeof(float)});
    addCommand(step.commands, -1, AllReduceT{.offset = sum, .count = fixed(1), .ticket = slot});
    addCommand(step.commands, -1, WaitT{.ticket = slot});
  }
  append(step.outputs) = {.name = "loss", .offset = kSums};
  for (const char *name : {"grad_norm", "learning_rate", "weight"})
    append(step.outputs) = {.name = name, .offset = kSums + sizeof(float)};
  stage.startup = std::make_unique<EntryPointT>();
  stage.step = std::make_unique<EntryPointT>(step);
  stage.eval = std::make_unique<EntryPointT>(step);
  return program;
}

Trainer makeTrainer(int replicas = 1) {
  Trainer trainer{Program(makeProgram(replicas))};
  trainer.setParameter("table", Tensor{{3}, {1, 10, 100}}.view());
  return trainer;
}

StepResult stepOn(Trainer &trainer, const std::vector<std::int64_t> &ids) {
  return trainer.step({{"ids", {ids, {std::ssize(ids)}}}});
}

TEST_CASE("a batch is cut into slots, and an empty slot is zeroed") {
  Trainer trainer = makeTrainer();
  const StepResult full = stepOn(trainer, {0, 1, 2, -100});
  CHECK(full.loss == 21);
  CHECK(full.gradientNorm == 300);
  CHECK(full.lossScale == 1);
  CHECK(!full.skipped);
  CHECK(stepOn(trainer, {1, 1, 0}).gradientNorm == 3);
  const StepResult single = stepOn(trainer, {2});
  CHECK(single.loss == 100);
  CHECK(single.gradientNorm == 0);

  const std::vector<std::int16_t> narrow = {2, 0, 1};
  const Evaluation evaluation =
      trainer.evaluate({{"ids", {DType::Int16, {3}, std::as_bytes(std::span(narrow))}}});
  CHECK(evaluation.loss == 102);
  CHECK(evaluation.weight == 30);
}

TEST_CASE("replicas take micro-batches in turn, and all refuse a bad row", "[.mpi]") {
  const int ranks = runtime::createMpiCommunicator()->size();
  Trainer trainer = makeTrainer(ranks);
  CHECK_REFUSED(stepOn(trainer, {0, 0, 7}), "row 2");
  // One row more than fills the first slots, so the other ranks' second slots are empty.
  const StepResult result = stepOn(trainer, std::vector<std::int64_t>((2 * ranks) + 1, 0));
  CHECK(result.loss == static_cast<float>(ranks * ((2 * ranks) + 1)));
  CHECK(result.gradientNorm == static_cast<float>((2 * ranks) + 1));
  CHECK(stepOn(trainer, {1}).loss == 10);
}

TEST_CASE("a bad batch is refused with its cause") {
  Trainer trainer = makeTrainer();
  CHECK_REFUSED(stepOn(trainer, {0, 1, 12345}),
                "the batch, row 2: input 'ids' holds 12345, but the model takes 0 to 2");
  CHECK_REFUSED(stepOn(trainer, {-1}), "holds -1");
  CHECK_REFUSED(stepOn(trainer, {0, 0, 0, 0, 0}), "5 rows, but the program takes 1 to 4");
  CHECK_REFUSED(stepOn(trainer, {}), "0 rows");
  CHECK_REFUSED(trainer.step({}), "lacks the model's input 'ids'");
  const std::vector<std::int64_t> ids = {0, 1};
  CHECK_REFUSED(trainer.step({{"ids", {ids, {1, 2}}}}), "shape [1, 2], but the model takes [?]");
  CHECK_REFUSED(trainer.step({{"ids", Tensor{{1}, {0}}.view()}}), "float32 does not convert");
  CHECK_REFUSED(TensorView(ids, {3}), "16 bytes were given");
  CHECK_REFUSED(elementCount({1LL << 40, 1LL << 40}), "more than 2^63 elements");
}

TEST_CASE("parameters are read and written by name") {
  Trainer trainer = makeTrainer();
  CHECK(trainer.parameterNames() == std::vector<std::string>{"table"});
  CHECK(trainer.parameter("table").shape == Shape{3});
  CHECK(trainer.parameter("table").values == std::vector<float>{1, 10, 100});
  CHECK_REFUSED(trainer.parameter("sums"), "no parameter 'sums'");
  CHECK_REFUSED(trainer.setParameter("table", Tensor{{2}, {1, 2}}.view()), "[3], not [2]");
}

TEST_CASE("a program that cannot run here is refused before it starts") {
  CHECK_REFUSED(makeTrainer(2), "mpiexec -n 2");
  const std::shared_ptr<ProgramT> program = makeProgram();
  CHECK_REFUSED(Trainer(Program(program), {.threads = -1}), "threads");
  StageT &stage = *program->stages.front();
  stage.code->features = {"avx9000"};
  CHECK_REFUSED(Trainer(Program(program)), "avx9000, which this one lacks; recompile");
  stage.step->commands.pop_back();
  CHECK_REFUSED(Trainer(Program(program)), "never waits");
  stage.step->commands[2]->operation.AsAllReduce()->count = fixed(33);
  CHECK_REFUSED(Trainer(Program(program)), "command 2 of step reaches outside the arena");
}

TEST_CASE("an attention whose mask leaves the arena is refused") {
  const std::shared_ptr<ProgramT> program = makeProgram();
  StageT &stage = *program->stages.front();
  AttentionT attention{.batch = fixed(1), .query_length = 2, .key_length = 2, .masked = true};
  attention.heads = attention.key_value_heads = attention.head_size = 1;
  const auto endWithMask = [&](std::int64_t queryStride) {
    attention.mask = Heads(stage.arena_bytes - (2 * sizeof(float)), 0, queryStride, 0);
    CommandT &command = append(stage.step->commands);
    command.slot = -1;
    command.operation.Set(AttentionT(attention));
    return Program(program);
  };
  CHECK_NOTHROW(Trainer(endWithMask(0)));
  CHECK_REFUSED(Trainer(endWithMask(1)), "reaches outside the arena");
}

TEST_CASE("origins that a profile could not name are refused") {
  const std::shared_ptr<ProgramT> program = makeProgram();
  StageT &stage = *program->stages.front();
  OriginT &origin = append(stage.origins);
  CommandT &command = *stage.step->commands.front();
  for (int *number : {&command.origin, &command.operation.AsSweep()->launches.front()->origin}) {
    for (const int wrong : {-2, 1}) {
      *number = wrong;
      CHECK_REFUSED(Trainer(Program(program)), "command 0 of step names no origin");
    }
    *number = 0;
  }
  CHECK_NOTHROW(Trainer(Program(program)));
  origin.phase = static_cast<Phase>(static_cast<int>(Phase::MAX) + 1);
  CHECK_REFUSED(Trainer(Program(program)), "an origin has no known phase");
}

TEST_CASE("a program with a misaligned vector is refused") {
  const std::shared_ptr<ProgramT> program = makeProgram();
  // Four bytes on, this reads as a vector of one element.
  program->stages.front()->states.front()->shape = {1, 0};
  std::vector<std::byte> bytes = serialize(Program(program));
  constexpr std::size_t kChecksumAt = 8;
  constexpr std::size_t kHeaderBytes = 64;
  const State *state = GetProgram(&bytes[kHeaderBytes])->stages()->Get(0)->states()->Get(0);
  const auto *offset =
      reinterpret_cast<const flatbuffers::Table *>(state)->GetAddressOf(State::VT_SHAPE);
  *reinterpret_cast<flatbuffers::uoffset_t *>(const_cast<std::uint8_t *>(offset)) += 4;
  const auto covered = std::span(bytes).subspan(kChecksumAt + sizeof(std::uint64_t));
  const std::uint64_t checksum = std::stoull(runtime::checksumOf(covered), nullptr, 16);
  flatbuffers::WriteScalar(&bytes[kChecksumAt], checksum);
  CHECK_REFUSED(deserialize(bytes, "job"), "malformed contents");
}

TEST_CASE("a program survives saving, and damage is noticed") {
  const fs::path file = fs::temp_directory_path() / ("dtc-program-" + std::to_string(getpid()));
  const std::shared_ptr<ProgramT> program = makeProgram();
  Program(program).save(file);
  const Program loaded = Program::load(file);
  CHECK(loaded.ranks() == 1);
  CHECK(loaded.plannedBytes() == 256);
  Trainer trainer(loaded);
  trainer.setParameter("table", Tensor{{3}, {5, 6, 7}}.view());
  CHECK(stepOn(trainer, {2, 0}).loss == 17);

  std::fstream(file, std::ios::in | std::ios::out | std::ios::binary).seekp(200).write("dent", 4);
  CHECK_REFUSED(Program::load(file), file.string() + ": the program is damaged");
  Program(program).save(file);
  fs::resize_file(file, fs::file_size(file) - 1);
  CHECK_REFUSED(Program::load(file), "damaged");
  fs::resize_file(file, 0);
  CHECK_REFUSED(Program::load(file), "not a dtc program");

  for (const Mesh &mesh : {Mesh(0, 1, 1, 1), Mesh(65536, 1, 65536, 1), Mesh(1, 1, 1, 2)}) {
    program->mesh = mesh;
    Program(program).save(file);
    CHECK_REFUSED(Program::load(file), "impossible mesh");
  }

  program->version = "0.0.1";
  Program(program).save(file);
  CHECK_REFUSED(Program::load(file),
                "dtc 0.0.1, but this is dtc " + programVersion() + "; recompile");

  fs::remove(file);
  CHECK_REFUSED(Program::load(file), "No such file");
  CHECK_REFUSED(loaded.save(file / "inside"), "cannot write");
}

} // namespace
} // namespace dtc::test
