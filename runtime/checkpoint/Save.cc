#include "runtime/checkpoint/Save.h"

#include "dtc/Error.h"
#include "runtime/checkpoint/Checksum.h"
#include "runtime/comm/Communicator.h"
#include "runtime/format/Stages.h"
#include "runtime/io/Convert.h"
#include "runtime/io/Safetensors.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <format>
#include <sstream>

namespace fs = std::filesystem;

namespace dtc::runtime {
namespace {

using States = std::vector<const format::StateT *>;
using Bytes = std::vector<std::byte>;

Bytes toBytes(std::string_view text) {
  const auto bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

std::string toText(const Bytes &bytes) {
  return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
}

std::string pieceFileOf(int rank) { return std::format("rank-{}.safetensors", rank); }

/// Widest first, so that every tensor in the file is aligned.
States statesWrittenBy(int rank, const format::ProgramT &program) {
  States states;
  for (const format::StateT *state : format::statesOf(program))
    if (state->role != format::Role::Derived && (rank == 0 || state->per_replica))
      states.push_back(state);
  std::ranges::stable_sort(states, std::greater(),
                           [](const auto *state) { return byteWidth(toDType(state->type)); });
  return states;
}

/// The loss shows a ruined parameter only in the next step, and after the last there is none.
void checkFinite(const format::StateT &state, std::span<const std::byte> chunk) {
  if (state.role != format::Role::Parameter || state.type != format::ElementType::F32)
    return;
  const std::span values(reinterpret_cast<const float *>(chunk.data()),
                         chunk.size() / sizeof(float));
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
    throw Error(std::format("the parameter '{}' is non-finite after the last step, so nothing is "
                            "saved; try a lower learning rate",
                            state.name));
}

/// Returns its checksum.
std::string writeState(const format::StateT &state, const StateReader &readState,
                       std::span<std::byte> buffer, SafetensorsWriter &writer) {
  const std::size_t total = format::byteSize(state);
  Checksum checksum;
  for (std::size_t offset = 0; offset < total; offset += buffer.size()) {
    const auto chunk = buffer.first(std::min(buffer.size(), total - offset));
    readState(state, offset, chunk);
    checkFinite(state, chunk);
    checksum.update(chunk);
    writer.write(chunk);
  }
  return checksum.digest();
}

/// Writes a rank's file, unless it has no state of its own. Returns a line for each checksum.
std::string writePieces(const fs::path &folder, int rank, const format::ProgramT &program,
                        const StateReader &readState) {
  const States states = statesWrittenBy(rank, program);
  if (states.empty())
    return {};
  std::vector<TensorInfo> layout;
  layout.reserve(states.size());
  for (const format::StateT *state : states)
    layout.push_back({.name = state->name, .type = toDType(state->type), .shape = state->shape});

  SafetensorsWriter writer(folder / pieceFileOf(rank), layout);
  Bytes buffer(kChunkBytes);
  std::string checksums;
  for (const format::StateT *state : states)
    checksums += writeState(*state, readState, buffer, writer) + '\n';
  writer.commit();
  return checksums;
}

/// `checksums` are what writePieces gave on each rank.
std::vector<SavedTensor> describeTensors(const format::ProgramT &program,
                                         const std::vector<Bytes> &checksums) {
  std::vector<std::istringstream> lines;
  lines.reserve(checksums.size());
  for (const Bytes &text : checksums)
    lines.emplace_back(toText(text));

  std::vector<SavedTensor> tensors;
  for (const format::StateT *state : statesWrittenBy(0, program)) {
    SavedTensor tensor{.name = state->name,
                       .role = state->role,
                       .like = state->like,
                       .type = toDType(state->type),
                       .shape = state->shape,
                       .replicas = state->per_replica ? std::ssize(checksums) : 1};
    for (int rank = 0; rank < tensor.replicas; ++rank) {
      tensor.pieces.push_back({.file = pieceFileOf(rank),
                               .key = state->name,
                               .offset = Shape(state->shape.size(), 0),
                               .shape = state->shape,
                               .replica = rank});
      lines[rank] >> tensor.pieces.back().checksum;
    }
    tensors.push_back(std::move(tensor));
  }
  return tensors;
}

/// Every rank writes its pieces into rank 0's `folder`, and rank 0 learns of them.
std::vector<SavedTensor> writeStates(const fs::path &folder, Communicator &communicator,
                                     const format::ProgramT &program,
                                     const StateReader &readState) {
  const int rank = communicator.rank();
  Bytes path = toBytes(rank == 0 ? fs::absolute(folder).string() : "");
  communicator.broadcast(path);
  const std::vector<Bytes> checksums =
      communicator.gather(toBytes(writePieces(toText(path), rank, program, readState)));
  return rank == 0 ? describeTensors(program, checksums) : std::vector<SavedTensor>();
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

fs::path saveCheckpoint(const fs::path &runFolder, Communicator &communicator,
                        const format::ProgramT &program, std::int64_t step,
                        const DataPosition &data, const StateReader &readState) {
  if (communicator.rank() != 0) {
    writeStates({}, communicator, program, readState);
    return {};
  }
  fs::path destination = runFolder / kCheckpointsFolder / std::format("{}{}", kStepPrefix, step);
  const fs::path folder = temporaryNameFor(destination);
  try {
    createFolder(folder);
    writeManifest({.step = step,
                   .ranks = format::rankCount(program.mesh),
                   .data = data,
                   .job = program.run->job_yaml,
                   .tensors = writeStates(folder, communicator, program, readState),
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
