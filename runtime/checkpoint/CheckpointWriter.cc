#include "runtime/checkpoint/CheckpointWriter.h"

#include "dtc/Error.h"
#include "runtime/checkpoint/Checkpoint.h"
#include "runtime/comm/Communicator.h"
#include "runtime/executor/Session.h"
#include "runtime/format/Mesh.h"
#include "runtime/io/Checksum.h"
#include "runtime/io/Convert.h"
#include "runtime/state/Agreement.h"
#include "runtime/state/LiveState.h"

#include <algorithm>
#include <format>
#include <set>
#include <sstream>

namespace fs = std::filesystem;

namespace dtc::runtime {
namespace {

using namespace std::chrono_literals;

/// One of the tensors in this rank's file.
struct OwnPiece {
  std::string key;
  const format::StateT *state = nullptr;
  LazyTensor value;
};

struct Plan {
  /// With no checksums yet.
  std::vector<SavedTensor> tensors;
  std::vector<OwnPiece> own;
};

/// Widest first, so that every tensor in a file is aligned.
Plan planPieces(const Session &session) {
  std::vector<PlacedState> states = placeStates(session.program());
  std::ranges::stable_sort(states, std::greater(),
                           [](const PlacedState &placed) { return byteWidth(placed.state->type); });
  Plan plan;
  for (const auto &[state, replicas, holders] : states) {
    SavedTensor tensor{.name = state->name,
                       .role = state->role,
                       .like = state->like,
                       .isShadow = state->shadow,
                       .type = toDType(state->type),
                       .shape = state->whole_shape,
                       .replicas = replicas};
    for (const auto [rank, replica] : holders) {
      const std::vector<Block> blocks = blocksOf(*state, session.program().mesh, rank);
      for (std::size_t index = 0; index < blocks.size(); ++index) {
        const std::string key = index == 0 ? state->name : std::format("{}:{}", state->name, index);
        tensor.pieces.push_back({.file = pieceFileOf(rank),
                                 .key = key,
                                 .box = blocks[index].whole,
                                 .replica = replica});
        if (rank == session.communicator().rank())
          plan.own.push_back(
              {key, state, slice(readPiece(session, *state), blocks[index].inPiece())});
      }
    }
    plan.tensors.push_back(std::move(tensor));
  }
  return plan;
}

std::unique_ptr<SafetensorsWriter> createFile(const fs::path &path,
                                              const std::vector<OwnPiece> &pieces) {
  std::vector<TensorInfo> layout;
  layout.reserve(pieces.size());
  for (const OwnPiece &piece : pieces)
    layout.push_back({.name = piece.key, .type = piece.value.type, .shape = piece.value.shape});
  return pieces.empty() ? nullptr : std::make_unique<SafetensorsWriter>(path, layout);
}

/// Returns its checksum. The loss shows a ruined parameter only in the next step, and by then its
/// checkpoint could have replaced a good one.
std::string writeTo(SafetensorsWriter &file, const OwnPiece &piece) {
  const bool mustBeFinite =
      piece.state->role == format::Role::Parameter && piece.value.type == DType::Float32;
  Checksum checksum;
  stream(piece.value, [&](std::span<std::byte> chunk) {
    if (mustBeFinite && findNonFinite(chunk))
      throw Error(std::format("the parameter '{}' is non-finite; try a lower learning rate",
                              piece.state->name));
    checksum.update(chunk);
    file.write(chunk);
  });
  return checksum.digest();
}

/// `lists` has each rank's checksums, in the order of its file.
void fillChecksums(std::vector<SavedTensor> &tensors, const std::vector<std::string> &lists) {
  std::map<std::string, std::istringstream> byFile;
  for (int rank = 0; const std::string &list : lists)
    byFile.emplace(pieceFileOf(rank++), list);
  for (SavedTensor &tensor : tensors)
    for (Piece &piece : tensor.pieces)
      byFile.at(piece.file) >> piece.checksum;
}

std::vector<SavedAttachment> writeAttachments(const fs::path &folder, const format::RunT &run) {
  std::vector<SavedAttachment> saved;
  for (const auto &attachment : run.attachments) {
    if (!isInnerPath(attachment->name))
      throw Error(std::format("the attachment '{}' would leave its folder", attachment->name));
    const auto bytes = std::as_bytes(std::span(attachment->bytes));
    const fs::path path = folder / attachment->name;
    createFolder(path.parent_path());
    AtomicFile file(path);
    file.write(bytes);
    file.commit();
    saved.push_back({.name = attachment->name, .checksum = checksumOf(bytes)});
  }
  return saved;
}

/// A rank's file gets its name once it is on disk, so the threads need not talk. Listing the folder
/// makes a network file system look again, which asking for one name may not.
void awaitFiles(const fs::path &draft, const Manifest &manifest, const std::stop_token &stop) {
  std::set<std::string> missing;
  for (const SavedTensor &tensor : manifest.tensors)
    for (const Piece &piece : tensor.pieces)
      missing.insert(piece.file);
  for (;; std::this_thread::sleep_for(2ms)) {
    const bool isLastLook = stop.stop_requested();
    std::error_code ignored;
    for (const fs::directory_entry &entry : fs::directory_iterator(draft, ignored))
      missing.erase(entry.path().filename());
    if (missing.empty())
      return;
    if (isLastLook)
      throw Error(std::format("{}: is missing, though all ranks must share the run's folder",
                              (draft / *missing.begin()).string()));
  }
}

/// Each loses its name first, so that none is ever seen half removed.
void removeAllBut(std::int64_t keep, const fs::path &runFolder) {
  const std::vector<fs::path> checkpoints = listCheckpoints(runFolder);
  std::error_code ignored;
  for (std::int64_t index = keep; index < std::ssize(checkpoints); ++index)
    fs::rename(checkpoints[index], temporaryNameFor(checkpoints[index]), ignored);
  removeDrafts(runFolder);
}

fs::path moveInto(const fs::path &parent, const fs::path &checkpoint) {
  createFolder(parent);
  fs::path destination = parent / checkpoint.filename();
  for (int copy = 2; isPresent(destination); ++copy)
    destination.replace_extension(std::to_string(copy));
  renamePath(checkpoint, destination);
  syncFolder(checkpoint.parent_path());
  return destination;
}

void publish(const fs::path &draft, Manifest &manifest, const format::RunT &run,
             const fs::path &runFolder, std::int64_t keep) {
  manifest.attachments = writeAttachments(draft / kAttachmentsFolder, run);
  writeManifest(manifest, draft);
  abandonFrom(manifest.step, runFolder);
  renamePath(draft, checkpointPath(runFolder, manifest.step));
  syncFolder(runFolder / kCheckpointsFolder);
  syncFolder(runFolder);
  if (keep > 0)
    removeAllBut(keep, runFolder);
}

} // namespace

void removeDrafts(const fs::path &runFolder) {
  std::error_code ignored;
  for (const auto &entry : fs::directory_iterator(runFolder / kCheckpointsFolder, ignored))
    if (isTemporaryName(entry.path()))
      fs::remove_all(entry.path(), ignored);
}

std::vector<fs::path> abandonFrom(std::int64_t step, const fs::path &runFolder,
                                  const fs::path &spared) {
  std::error_code ignored;
  std::vector<fs::path> abandoned;
  for (const fs::path &checkpoint : listCheckpoints(runFolder))
    if (stepOf(checkpoint) >= step && !fs::equivalent(checkpoint, spared, ignored))
      abandoned.push_back(moveInto(runFolder / kAbandonedFolder, checkpoint));
  return abandoned;
}

CheckpointWriter::CheckpointWriter(Session &session, fs::path runFolder, fs::path latest,
                                   std::optional<std::int64_t> keep)
    : session(session), runFolder(std::move(runFolder)), latest(std::move(latest)), keep(keep) {}

void CheckpointWriter::begin(std::int64_t step, const DataPosition &data) {
  finish();
  session.refresh();
  underWay = checkpointPath(runFolder, step);
  try {
    writeOrThrow(step, data);
  } catch (const Error &error) {
    fail(error.what());
  }
}

void CheckpointWriter::writeOrThrow(std::int64_t step, const DataPosition &data) {
  Communicator &communicator = session.communicator();
  const fs::path draft = onFirstRank(communicator, [&] {
    const fs::path folder = fs::absolute(temporaryNameFor(underWay));
    createFolder(folder);
    return folder.string();
  });

  Plan plan = planPieces(session);
  std::unique_ptr<SafetensorsWriter> file;
  const std::vector<std::string> checksums = gatherFromRanks(communicator, [&] {
    file = createFile(draft / pieceFileOf(communicator.rank()), plan.own);
    std::string list;
    for (const OwnPiece &piece : plan.own)
      list += writeTo(*file, piece) + '\n';
    return list;
  });

  const format::RunT &run = *session.program().run;
  std::optional<Manifest> manifest;
  if (communicator.rank() == 0) {
    fillChecksums(plan.tensors, checksums);
    manifest = {.step = step,
                .ranks = communicator.size(),
                .data = data,
                .job = run.job_yaml,
                .tensors = std::move(plan.tensors)};
  }
  std::packaged_task<void(std::stop_token)> task(
      [this, &run, draft, file = std::move(file),
       manifest = std::move(manifest)](const std::stop_token &stop) mutable {
        if (file)
          file->commit();
        if (!manifest)
          return;
        awaitFiles(draft, *manifest, stop);
        publish(draft, *manifest, run, runFolder, keep.value_or(run.checkpoint_keep));
      });
  outcome = task.get_future();
  thread = std::jthread(std::move(task));
}

const fs::path &CheckpointWriter::finish() {
  if (!outcome.valid())
    return latest;
  Communicator &communicator = session.communicator();
  try {
    onEveryRank(communicator, [&] {
      if (communicator.rank() != 0)
        outcome.get();
    });
    // The others are done, so rank 0 has nothing more to wait for.
    thread = {};
    onEveryRank(communicator, [&] { outcome.get(); });
  } catch (const Error &error) {
    thread = {};
    fail(error.what());
  }
  outcome = {};
  return latest = underWay;
}

void CheckpointWriter::checkProgress() {
  try {
    if (outcome.valid() && outcome.wait_for(0s) == std::future_status::ready)
      outcome.get();
  } catch (const Error &error) {
    fail(error.what());
  }
}

void CheckpointWriter::fail(std::string_view cause) const {
  if (session.communicator().rank() == 0)
    removeDrafts(runFolder);
  throw Error(std::format("step {} is not saved: {}. {}", stepOf(underWay), cause,
                          describeLastGood(latest)));
}

} // namespace dtc::runtime
