#include "runtime/checkpoint/Restore.h"

#include "dtc/Error.h"
#include "runtime/comm/Communicator.h"
#include "runtime/executor/Session.h"
#include "runtime/format/Sizes.h"
#include "runtime/format/Stages.h"
#include "runtime/io/Text.h"
#include "runtime/state/Agreement.h"
#include "runtime/state/LiveState.h"

#include <algorithm>
#include <format>
#include <set>
#include <sstream>

namespace dtc::runtime {
namespace {

using SavedByName = std::map<std::string_view, const SavedTensor *>;

/// On as many ranks as saved it, each takes the file that it is likely to read next.
void verifyOwnShare(const Checkpoint &checkpoint, int rank, int ranks) {
  const Manifest &manifest = checkpoint.manifest();
  std::map<std::string, int> writers;
  for (int writer = 0; manifest.ranks == ranks && writer < ranks; ++writer)
    writers.emplace(pieceFileOf(writer), writer);
  std::int64_t dealt = 0;
  for (const SavedTensor &tensor : manifest.tensors)
    for (const Piece &piece : tensor.pieces)
      if (const auto writer = writers.find(piece.file);
          rank == (writer == writers.end() ? dealt++ % ranks : writer->second))
        checkpoint.verify(piece, tensor.type);
  if (rank == 0)
    for (const SavedAttachment &attachment : manifest.attachments)
      checkpoint.open(attachment);
}

std::string kindOf(const std::string &name) { return name.substr(name.rfind(':') + 1); }

[[noreturn]] void refuse(const Checkpoint &checkpoint,
                         const std::vector<std::string> &differences) {
  constexpr std::size_t kMaxShown = 8;
  std::string message = checkpoint.path().string() + ": is a checkpoint of another model";
  for (std::size_t i = 0; i < std::min(differences.size(), kMaxShown); ++i)
    message += "\n  " + differences[i];
  if (differences.size() > kMaxShown)
    message += std::format("\n  and {} more", differences.size() - kMaxShown);
  throw InputError(message);
}

SavedByName byName(const Checkpoint &checkpoint) {
  SavedByName saved;
  for (const SavedTensor &tensor : checkpoint.manifest().tensors)
    saved.emplace(tensor.name, &tensor);
  return saved;
}

void restoreState(Session &session, const format::StateT &state, const Checkpoint &checkpoint,
                  const SavedTensor &saved, bool keepsReplicas) {
  const bool hasOwn =
      keepsReplicas && state.per_replica && saved.replicas == session.program().mesh.data();
  writePiece(session, state,
             cast(hasOwn ? checkpoint.valueOf(saved, session.coordinate(format::Axis::Data))
                         : checkpoint.commonValueOf(saved),
                  toDType(state.type),
                  std::format("{}: tensor '{}'", checkpoint.path().string(), saved.name)));
}

} // namespace

std::unique_ptr<Checkpoint> openVerified(const std::filesystem::path &folder,
                                         Communicator &communicator) {
  std::unique_ptr<Checkpoint> checkpoint;
  onEveryRank(communicator, [&] {
    checkpoint = std::make_unique<Checkpoint>(folder);
    verifyOwnShare(*checkpoint, communicator.rank(), communicator.size());
  });
  return checkpoint;
}

std::unique_ptr<Checkpoint>
openFirstWhole(const std::function<std::vector<std::filesystem::path>()> &list,
               Communicator &communicator, std::vector<std::string> &skipped) {
  const std::string paths = onFirstRank(communicator, [&] {
    std::string all;
    for (const std::filesystem::path &path : list())
      all += std::filesystem::absolute(path).string() + '\0';
    return all;
  });
  if (paths.empty())
    return nullptr;
  std::string damage;
  std::istringstream candidates(paths);
  for (std::string path; std::getline(candidates, path, '\0');) {
    try {
      return openVerified(path, communicator);
    } catch (const InputError &error) {
      if (std::ranges::count(paths, '\0') == 1)
        throw;
      damage += std::format("\n  {}", error.what());
      skipped.push_back(std::format("skipped {}: {}",
                                    std::filesystem::path(path).filename().string(), error.what()));
    }
  }
  throw InputError("no checkpoint is whole:" + damage);
}

std::vector<std::string> UnmatchedState::describe() const {
  std::vector<std::string> lines;
  const auto list = [&](std::string_view heading, const std::vector<std::string> &kinds) {
    if (!kinds.empty())
      lines.push_back(std::format("state that {}: {}", heading, listed(kinds)));
  };
  list("starts afresh", fresh);
  list("the job has no use for", dropped);
  return lines;
}

UnmatchedState match(const format::ProgramT &program, const Checkpoint &checkpoint) {
  SavedByName unclaimed = byName(checkpoint);
  std::vector<std::string> differences;
  std::set<std::string> fresh;
  std::set<std::string> dropped;
  for (const format::StateT *state : format::statesOf(program)) {
    if (state->role == format::Role::Derived)
      continue;
    const auto saved = unclaimed.extract(state->name);
    if (!saved && format::isParameter(state->role))
      differences.push_back(
          std::format("'{}' {} is only in the job", state->name, toString(state->whole_shape)));
    else if (!saved)
      fresh.insert(kindOf(state->name) + (state->shadow ? " (as a copy of the parameters)" : ""));
    // State that is like a parameter would only repeat its complaint.
    else if (saved.mapped()->shape != state->whole_shape &&
             (state->like.empty() || differences.empty()))
      differences.push_back(std::format("'{}' is {} in the checkpoint and {} in the job",
                                        state->name, toString(saved.mapped()->shape),
                                        toString(state->whole_shape)));
  }
  for (const auto &[name, tensor] : unclaimed) {
    if (format::isParameter(tensor->role))
      differences.push_back(
          std::format("'{}' {} is only in the checkpoint", name, toString(tensor->shape)));
    else
      dropped.insert(kindOf(tensor->name));
  }
  if (!differences.empty())
    refuse(checkpoint, differences);
  return {.fresh = {fresh.begin(), fresh.end()}, .dropped = {dropped.begin(), dropped.end()}};
}

UnmatchedState restore(Session &session, const Checkpoint &checkpoint) {
  const SavedByName saved = byName(checkpoint);
  UnmatchedState unmatched = match(session.program(), checkpoint);

  // Fresh state, such as a mask, may be computed from the parameters, and must then be the same on
  // all replicas.
  const bool keepsReplicas = unmatched.fresh.empty();
  session.startUp();
  onEveryRank(session.communicator(), [&] {
    for (const auto &state : session.stage().states) {
      const bool isNewShadow = state->shadow && !saved.contains(state->name);
      if (const auto found = saved.find(isNewShadow ? state->like : state->name);
          found != saved.end() && state->role != format::Role::Derived)
        restoreState(session, *state, checkpoint, *found->second, keepsReplicas);
    }
  });
  session.resumeAfter(checkpoint.manifest().step);
  return unmatched;
}

} // namespace dtc::runtime
