#include "runtime/checkpoint/Save.h"

#include "dtc/Error.h"
#include "runtime/checkpoint/Checksum.h"
#include "runtime/io/Convert.h"
#include "runtime/io/Safetensors.h"

#include <algorithm>
#include <cstdio>
#include <format>

namespace fs = std::filesystem;

namespace dtc::runtime {
namespace {

constexpr const char *kPieceFile = "rank-0.safetensors";

/// Widest first, so that every tensor in the file is aligned.
std::vector<const format::StateT *> inStorageOrder(const format::ProgramT &program) {
  std::vector<const format::StateT *> states;
  states.reserve(program.states.size());
  for (const auto &state : program.states)
    states.push_back(state.get());
  std::ranges::stable_sort(states, std::greater(),
                           [](const auto *state) { return byteWidth(toDType(state->type)); });
  return states;
}

SavedTensor writeState(const format::StateT &state, const StateReader &readState,
                       std::span<std::byte> buffer, SafetensorsWriter &writer) {
  const DType type = toDType(state.type);
  const std::size_t total = byteSize(type, state.shape);
  Checksum checksum;
  for (std::size_t offset = 0; offset < total; offset += buffer.size()) {
    const auto chunk = buffer.first(std::min(buffer.size(), total - offset));
    readState(state, offset, chunk);
    checksum.update(chunk);
    writer.write(chunk);
  }
  return {.name = state.name,
          .role = state.role,
          .like = state.like,
          .type = type,
          .shape = state.shape,
          .pieces = {{.file = kPieceFile,
                      .key = state.name,
                      .offset = Shape(state.shape.size(), 0),
                      .shape = state.shape,
                      .checksum = checksum.digest()}}};
}

std::vector<SavedTensor> writeStates(const fs::path &folder, const format::ProgramT &program,
                                     const StateReader &readState) {
  const std::vector<const format::StateT *> states = inStorageOrder(program);
  std::vector<TensorInfo> layout;
  layout.reserve(states.size());
  for (const format::StateT *state : states)
    layout.push_back({.name = state->name, .type = toDType(state->type), .shape = state->shape});

  SafetensorsWriter writer(folder / kPieceFile, layout);
  std::vector<std::byte> buffer(kChunkBytes);
  std::vector<SavedTensor> saved;
  saved.reserve(states.size());
  for (const format::StateT *state : states)
    saved.push_back(writeState(*state, readState, buffer, writer));
  writer.commit();
  return saved;
}

std::vector<SavedAttachment> writeAttachments(const fs::path &folder, const format::RunT &run) {
  std::vector<SavedAttachment> saved;
  for (const auto &attachment : run.attachments) {
    if (!isPlainFileName(attachment->name))
      throw Error(std::format("the attachment '{}' is not a plain file name", attachment->name));
    const auto bytes = std::as_bytes(std::span(attachment->bytes));
    createFolder(folder);
    AtomicFile file(folder / attachment->name);
    file.write(bytes);
    file.commit();
    saved.push_back({.name = attachment->name, .checksum = checksumOf(bytes)});
  }
  return saved;
}

} // namespace

fs::path saveCheckpoint(const fs::path &runFolder, const format::ProgramT &program,
                        std::int64_t step, const DataPosition &data, const StateReader &readState) {
  fs::path destination = runFolder / kCheckpointsFolder / std::format("{}{}", kStepPrefix, step);
  const fs::path folder = temporaryNameFor(destination);
  try {
    createFolder(folder);
    writeManifest({.step = step,
                   .ranks = program.replicas,
                   .data = data,
                   .job = program.run->job_yaml,
                   .tensors = writeStates(folder, program, readState),
                   .attachments = writeAttachments(folder / kAttachmentsFolder, *program.run)},
                  folder);
    if (std::rename(folder.c_str(), destination.c_str()) != 0)
      throwSystemError(destination, "create");
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
    throw;
  }
  syncFolder(destination.parent_path());
  syncFolder(runFolder);
  return destination;
}

} // namespace dtc::runtime
