#include "runtime/executor/Session.h"

#include "dtc/Error.h"
#include "runtime/comm/Communicator.h"
#include "runtime/comm/MeshGroups.h"
#include "runtime/cpu/CpuDevice.h"
#include "runtime/executor/Validate.h"
#include "runtime/format/Sizes.h"
#include "runtime/format/Stages.h"

#include <algorithm>
#include <cstring>
#include <format>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

namespace dtc::runtime {
namespace {

using format::Operation;
using format::Slot;
using Commands = std::vector<std::unique_ptr<format::CommandT>>;

constexpr int kMaxThreads = 1024;

void checkIndices(const BatchSource &batch, const format::InputT &input, std::int64_t row,
                  std::span<const std::byte> bytes) {
  for (const format::IndexBound &bound : input.bounds) {
    for (std::int64_t position = bound.begin(); position < bound.end(); ++position) {
      std::int64_t index = 0;
      std::memcpy(&index, &bytes[position * sizeof index], sizeof index);
      if ((index >= 0 && index < bound.limit()) ||
          (bound.ignorable() && index == format::kIgnoredIndex))
        continue;
      throw InputError(
          std::format("{}: input '{}' holds {}{}, but the model takes 0 to {}{}",
                      batch.describe(input, row), input.name, index,
                      input.row_shape.empty() ? "" : std::format(" at position {}", position),
                      bound.limit() - 1, bound.ignorable() ? ", or -100 for no label" : ""));
    }
  }
}

void checkInsideState(const format::StateT &state, std::size_t offset, std::size_t bytes) {
  const std::size_t size = format::byteSize(state);
  if (offset > size || bytes > size - offset)
    throw Error(std::format("{} bytes at offset {} lie outside '{}', which has {}", bytes, offset,
                            state.name, size));
}

const format::EntryPointT &require(const std::unique_ptr<format::EntryPointT> &entry,
                                   const char *name) {
  if (!entry)
    throw InputError(std::format("the program has no {} entry point", name));
  return *entry;
}

const format::StageT &checkedStage(const format::ProgramT &program,
                                   const Communicator &communicator) {
  validate(program);
  if (const int ranks = format::rankCount(program.mesh); communicator.size() != ranks)
    throw InputError(std::format("the program was compiled for {} rank(s), but runs on {}", ranks,
                                 communicator.size()));
  return format::stageOf(program, communicator.rank());
}

} // namespace

struct Session::Implementation {
  Implementation(Program compiled, Communicator &communicator, int threads, const CudaOptions &cuda)
      : owner(std::move(compiled)), program(owner.contents()), communicator(communicator),
        stage(checkedStage(program, communicator)) {
    const bool isCuda = program.target == format::Target::Cuda;
    if (!isCuda && cuda != CudaOptions())
      throw InputError("CUDA graphs and the choice of a transport need a program for CUDA, and "
                       "this one is for the CPU");
    if (threads < 1 || threads > kMaxThreads)
      throw InputError(std::format("threads must be from 1 to {}, not {}", kMaxThreads, threads));

    device = isCuda ? createCudaDevice(program, communicator, cuda)
                    : createCpuDevice(stage, program.mesh, communicator, threads);
    for (const auto &constant : stage.constants)
      device->upload(constant->offset, std::as_bytes(std::span(constant->bytes)));
    for (const auto &state : stage.states)
      if (state->coordinate) {
        const std::int64_t value = coordinate(*state->coordinate);
        device->upload(state->offset, std::as_bytes(std::span(&value, 1)));
      }
    slots.resize(program.slots);
    std::size_t widestRow = 0;
    for (const format::InputT *input : format::inputsOf(program))
      widestRow = std::max(widestRow, format::rowBytes(*input));
    staging.resize(widestRow * program.micro_batch_size);
  }

  int coordinate(format::Axis axis) const {
    return format::coordinateOf(program.mesh, communicator.rank(), axis);
  }

  /// Micro-batch number `index` of the `rows` rows from `start` on.
  Slot microBatch(std::int64_t start, std::int64_t rows, std::int64_t index) const {
    const std::int64_t before = index * program.micro_batch_size;
    return {.rows = std::clamp<std::int64_t>(rows - before, 0, program.micro_batch_size),
            .firstRow = start + before};
  }

  Slot ownMicroBatch(const BatchSource &batch, std::int64_t slot) const {
    const int replica = coordinate(format::Axis::Data);
    const std::span<const std::int64_t> split = batch.split();
    if (split.empty())
      return microBatch(0, batch.rows(), (slot * program.mesh.data()) + replica);
    return microBatch(std::reduce(split.begin(), split.begin() + replica), split[replica], slot);
  }

  /// Reads and checks one input of a micro-batch. The result lasts until the next call.
  std::span<const std::byte> readRows(const BatchSource &batch, const format::InputT &input,
                                      const Slot &slot) {
    const std::size_t rowBytes = format::rowBytes(input);
    for (std::int64_t row = 0; row < slot.rows; ++row) {
      const auto bytes = std::span(staging).subspan(row * rowBytes, rowBytes);
      batch.read(input, slot.firstRow + row, bytes);
      checkIndices(batch, input, slot.firstRow + row, bytes);
    }
    return std::span(staging).first(slot.rows * rowBytes);
  }

  void load(const BatchSource &batch) {
    if (batch.rows() > program.batch_size)
      throw InputError(std::format("the batch has {} rows, but the program takes at most {}",
                                   batch.rows(), program.batch_size));
    for (std::int64_t index = 0; index < program.slots; ++index) {
      slots[index] = ownMicroBatch(batch, index);
      for (const auto &input : stage.inputs)
        device->upload(input->slot_offsets[index], readRows(batch, *input, slots[index]));
    }
  }

  bool isSet(std::uint64_t flag) const {
    std::byte value{};
    device->download(flag, {&value, 1});
    return value != std::byte{0};
  }

  void run(const format::LoopT &loop) {
    for (std::int64_t trips = 0; isSet(loop.flag); ++trips) {
      if (trips == loop.max_trips)
        throw Error(std::format("the loop '{}' needs more trips than its max_trips of {}",
                                loop.name, loop.max_trips));
      run(loop.body);
    }
  }

  void run(const format::BranchT &branch) {
    run(isSet(branch.flag) ? branch.if_set : branch.otherwise);
  }

  void run(std::span<const Commands::value_type> commands) {
    for (const auto &command : commands)
      run(*command);
  }

  void run(const format::CommandT &command) {
    const Slot slot = command.slot < 0 ? Slot() : slots[command.slot];
    const bool isEmpty = command.slot >= 0 && slot.rows == 0;
    const auto issue = [&](const auto &call) {
      if (timer != nullptr)
        timer->time(command, slot, call);
      else
        call();
    };
    const auto compute = [&](const auto *operation) {
      if (isEmpty)
        return;
      issue([&] { device->run(*operation, slot); });
      if (timer != nullptr)
        timer->timeProgress();
      else
        device->progress();
    };
    const auto communicate = [&](const auto *operation, const auto &rows) {
      if (!isEmpty)
        issue([&] { device->start(*operation, rows); });
    };
    const format::OperationUnion &operation = command.operation;
    switch (operation.type) {
    case Operation::Sweep:
      return compute(operation.AsSweep());
    case Operation::Matmul:
      return compute(operation.AsMatmul());
    case Operation::Attention:
      return compute(operation.AsAttention());
    case Operation::AttentionGradient:
      return compute(operation.AsAttentionGradient());
    case Operation::Convolution:
      return compute(operation.AsConvolution());
    case Operation::Pool:
      return compute(operation.AsPool());
    case Operation::ScatterAdd:
      return compute(operation.AsScatterAdd());
    case Operation::TopK:
      return compute(operation.AsTopK());
    case Operation::TapeCopy:
      return compute(operation.AsTapeCopy());
    case Operation::Loop:
      if (!isEmpty)
        run(*operation.AsLoop());
      return;
    case Operation::Branch:
      if (!isEmpty)
        run(*operation.AsBranch());
      return;
    case Operation::ZeroIfEmpty:
      if (isEmpty)
        device->zero(operation.AsZeroIfEmpty()->offset, operation.AsZeroIfEmpty()->bytes);
      return;
    case Operation::AllReduce:
      return communicate(operation.AsAllReduce(), slot);
    case Operation::Collective:
      return communicate(operation.AsCollective(), slot);
    case Operation::Exchange:
      return communicate(operation.AsExchange(), std::span(slots));
    case Operation::Wait:
      return issue([&] { device->wait(operation.AsWait()->ticket); });
    case Operation::NONE:
      return;
    }
  }

  /// Whether it is full, and dealt out as the first full batch was.
  bool isUsual(const BatchSource &batch) {
    if (batch.rows() != program.batch_size)
      return false;
    if (!usualSplit)
      usualSplit.emplace(batch.split().begin(), batch.split().end());
    return std::ranges::equal(batch.split(), *usualSplit);
  }

  /// On a usual batch, the commands between one loop or branch and the next are always the same.
  void repeat(const Commands &commands) {
    const auto readsFlag = [](const auto &command) {
      return command->operation.type == Operation::Loop ||
             command->operation.type == Operation::Branch;
    };
    for (auto next = commands.begin(); next != commands.end();) {
      const std::span straight(next, std::find_if(next, commands.end(), readsFlag));
      if (straight.empty())
        run(**next++);
      else
        device->repeat(straight.data(), [&] { run(straight); });
      next += std::ssize(straight);
    }
  }

  void runTimed(const Commands &commands, const CommandListener &listener) {
    if (!stopwatch)
      stopwatch = device->createStopwatch();
    CommandTimer own(*device, *stopwatch, listener);
    // Also when a command throws.
    const auto forget = [](Implementation *self) { self->timer = nullptr; };
    const std::unique_ptr<Implementation, decltype(forget)> guard(this, forget);
    timer = &own;
    run(commands);
    own.flush();
  }

  /// `when`, followed by the number of the latest step, ends the message of any error.
  template <typename Work>
  void during(const char *when, Work work) {
    try {
      work();
    } catch (const Error &error) {
      throw Error(steps == 0 ? std::format("{}, before the first step", error.what())
                             : std::format("{}, {} step {}", error.what(), when, steps));
    }
  }

  void run(const format::EntryPointT &entry, const char *when) {
    during(when, [&] { run(entry.commands); });
  }

  void refresh() {
    if (std::exchange(isStale, false) && stage.refresh)
      run(*stage.refresh, "after");
  }

  void fetch(const format::EntryPointT &entry, Outputs &outputs) const {
    for (const auto &output : entry.outputs)
      device->download(output->offset,
                       std::as_writable_bytes(std::span(&outputs[output->name], 1)));
  }

  std::uint64_t largestOverRanks(std::uint64_t bytes) {
    // Replicas that are one rank each take part in the same collectives, and so count alike.
    if (communicator.size() == program.mesh.data())
      return bytes;
    largest = static_cast<double>(bytes);
    communicator.startAllReduce(allRanks, {&largest, 1, DType::Float64}, Reduction::Max, 0);
    communicator.wait(0);
    return static_cast<std::uint64_t>(largest);
  }

  const Outputs &step(const BatchSource &batch, const CommandListener &listener) {
    const format::EntryPointT &entry = require(stage.step, "step");
    load(batch);
    refresh();
    ++steps;
    const std::uint64_t sentBefore = device->bytesSent();
    during("at", [&] {
      if (listener)
        runTimed(entry.commands, listener);
      else if (isUsual(batch))
        repeat(entry.commands);
      else
        run(entry.commands);
      fetch(entry, stepOutputs);
    });
    bytesSent = largestOverRanks(device->bytesSent() - sentBefore);
    return stepOutputs;
  }

  const Outputs &evaluate(const BatchSource &batch) {
    const format::EntryPointT &entry = require(stage.eval, "eval");
    load(batch);
    refresh();
    during("in the evaluation after", [&] {
      run(entry.commands);
      fetch(entry, evalOutputs);
    });
    return evalOutputs;
  }

  Program owner;
  const format::ProgramT &program;
  Communicator &communicator;
  const format::StageT &stage;
  Group allRanks = wholeJob(communicator.rank(), communicator.size());
  std::unique_ptr<Device> device;
  std::unique_ptr<Stopwatch> stopwatch;
  /// Only during a timed step.
  CommandTimer *timer = nullptr;
  std::vector<Slot> slots;
  std::optional<std::vector<std::int64_t>> usualSplit;
  std::vector<std::byte> staging;
  Outputs stepOutputs;
  Outputs evalOutputs;
  std::int64_t steps = 0;
  std::uint64_t bytesSent = 0;
  /// Messages point into it, and may outlast their call.
  double largest = 0;
  /// Whether the derived states lag behind the parameters.
  bool isStale = true;
};

Session::Session(Program program, Communicator &communicator, int threads, const CudaOptions &cuda)
    : implementation(
          std::make_unique<Implementation>(std::move(program), communicator, threads, cuda)) {}

Session::~Session() {
  if (!communicator().isIdle())
    abandon(std::move(implementation));
}

void Session::startUp() {
  implementation->run(require(stage().startup, "startup"), "after");
  implementation->isStale = true;
}

void Session::refresh() { implementation->refresh(); }

void Session::resumeAfter(std::int64_t step) { implementation->steps = step; }

const Outputs &Session::step(const BatchSource &batch, const CommandListener &listener) {
  return implementation->step(batch, listener);
}

const Outputs &Session::evaluate(const BatchSource &batch) {
  return implementation->evaluate(batch);
}

void Session::finish() {
  if (!stage().finish)
    return;
  implementation->refresh();
  implementation->run(*stage().finish, "after");
  implementation->isStale = true;
}

void Session::checkAllRows(const BatchSource &batch) {
  for (std::int64_t index = 0; index * program().micro_batch_size < batch.rows(); ++index)
    for (const auto &stage : program().stages)
      for (const auto &input : stage->inputs)
        implementation->readRows(batch, *input, implementation->microBatch(0, batch.rows(), index));
}

void Session::writeState(const format::StateT &state, std::size_t offset,
                         std::span<const std::byte> bytes) {
  checkInsideState(state, offset, bytes.size());
  implementation->device->upload(state.offset + offset, bytes);
  implementation->isStale |= format::isParameter(state.role);
}

void Session::readState(const format::StateT &state, std::size_t offset,
                        std::span<std::byte> bytes) const {
  checkInsideState(state, offset, bytes.size());
  if (state.role == format::Role::Derived)
    implementation->refresh();
  implementation->device->download(state.offset + offset, bytes);
}

std::uint64_t Session::bytesSent() const { return implementation->bytesSent; }

std::string Session::describeDevice() const { return implementation->device->description(); }

const format::ProgramT &Session::program() const { return implementation->program; }

const format::StageT &Session::stage() const { return implementation->stage; }

int Session::coordinate(format::Axis axis) const { return implementation->coordinate(axis); }

Communicator &Session::communicator() const { return implementation->communicator; }

} // namespace dtc::runtime
