#include "runtime/executor/Session.h"

#include "dtc/Error.h"
#include "runtime/comm/Communicator.h"
#include "runtime/cpu/CpuDevice.h"
#include "runtime/executor/Validate.h"
#include "runtime/format/Sizes.h"

#include <algorithm>
#include <cstring>
#include <format>
#include <utility>
#include <vector>

namespace dtc::runtime {
namespace {

using format::Operation;
using format::Slot;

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

} // namespace

struct Session::Implementation {
  Implementation(Program compiled, Communicator &communicator, int threads)
      : owner(std::move(compiled)), program(owner.contents()), rank(communicator.rank()) {
    validate(program);
    if (communicator.size() != program.replicas)
      throw InputError(std::format("the program was compiled for {} rank(s), but runs on {}",
                                   program.replicas, communicator.size()));
    if (threads < 1 || threads > kMaxThreads)
      throw InputError(std::format("threads must be from 1 to {}, not {}", kMaxThreads, threads));

    device = createCpuDevice(program, communicator, threads);
    for (const auto &constant : program.constants)
      device->upload(constant->offset, std::as_bytes(std::span(constant->bytes)));
    slots.resize(program.slots);
    std::size_t widestRow = 0;
    for (const auto &input : program.inputs)
      widestRow = std::max(widestRow, format::rowBytes(*input));
    staging.resize(widestRow * program.micro_batch_size);
  }

  /// The rows of the batch that its micro-batch number `index` covers.
  Slot microBatch(const BatchSource &batch, std::int64_t index) const {
    const std::int64_t first = index * program.micro_batch_size;
    return {.rows = std::clamp<std::int64_t>(batch.rows() - first, 0, program.micro_batch_size),
            .firstRow = first};
  }

  /// Reads and checks one input of a micro-batch. The result lasts until the next call.
  std::span<const std::byte> stage(const BatchSource &batch, const format::InputT &input,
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
      slots[index] = microBatch(batch, (index * program.replicas) + rank);
      for (const auto &input : program.inputs)
        device->upload(input->slot_offsets[index], stage(batch, *input, slots[index]));
    }
  }

  void run(const format::CommandT &command) {
    const Slot slot = command.slot < 0 ? Slot() : slots[command.slot];
    const bool isEmpty = command.slot >= 0 && slot.rows == 0;
    const auto compute = [&](const auto *operation) {
      if (!isEmpty)
        device->run(*operation, slot);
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
    case Operation::ScatterAdd:
      return compute(operation.AsScatterAdd());
    case Operation::ZeroIfEmpty:
      if (isEmpty)
        device->zero(operation.AsZeroIfEmpty()->offset, operation.AsZeroIfEmpty()->bytes);
      return;
    // An empty slot still joins its collectives.
    case Operation::AllReduce:
      return device->startAllReduce(*operation.AsAllReduce());
    case Operation::Wait:
      return device->wait(operation.AsWait()->ticket);
    case Operation::NONE:
      return;
    }
  }

  const Outputs &run(const format::EntryPointT *entry, const char *name, Outputs &outputs) {
    if (entry == nullptr)
      throw InputError(std::format("the program has no {} entry point", name));
    for (const auto &command : entry->commands)
      run(*command);
    for (const auto &output : entry->outputs)
      device->download(output->offset,
                       std::as_writable_bytes(std::span(&outputs[output->name], 1)));
    return outputs;
  }

  Program owner;
  const format::ProgramT &program;
  int rank;
  std::unique_ptr<Device> device;
  std::vector<Slot> slots;
  std::vector<std::byte> staging;
  Outputs stepOutputs;
  Outputs evalOutputs;
};

Session::Session(Program program, Communicator &communicator, int threads)
    : implementation(std::make_unique<Implementation>(std::move(program), communicator, threads)) {}

Session::~Session() = default;

void Session::startUp() {
  Outputs none;
  implementation->run(program().startup.get(), "startup", none);
}

const Outputs &Session::step(const BatchSource &batch) {
  implementation->load(batch);
  return implementation->run(program().step.get(), "step", implementation->stepOutputs);
}

const Outputs &Session::evaluate(const BatchSource &batch) {
  implementation->load(batch);
  return implementation->run(program().eval.get(), "eval", implementation->evalOutputs);
}

void Session::checkAllRows(const BatchSource &batch) {
  for (std::int64_t index = 0; index * program().micro_batch_size < batch.rows(); ++index)
    for (const auto &input : program().inputs)
      implementation->stage(batch, *input, implementation->microBatch(batch, index));
}

void Session::writeState(const format::StateT &state, std::size_t offset,
                         std::span<const std::byte> bytes) {
  checkInsideState(state, offset, bytes.size());
  implementation->device->upload(state.offset + offset, bytes);
}

void Session::readState(const format::StateT &state, std::size_t offset,
                        std::span<std::byte> bytes) const {
  checkInsideState(state, offset, bytes.size());
  implementation->device->download(state.offset + offset, bytes);
}

std::uint64_t Session::bytesSentPerStep() const {
  std::uint64_t bytes = 0;
  if (program().step)
    for (const auto &command : program().step->commands)
      if (const format::AllReduceT *allReduce = command->operation.AsAllReduce())
        bytes += allReduceBytesSent(allReduce->count, program().replicas);
  return bytes;
}

const format::ProgramT &Session::program() const { return implementation->program; }

} // namespace dtc::runtime
