// From a checkpoint to a session of any layout. All ranks make these calls together, and all throw
// InputError if any does.
#pragma once

#include "runtime/checkpoint/Checkpoint.h"

#include <functional>
#include <memory>

namespace dtc::runtime {

class Communicator;
class Session;

/// The ranks share the work of verifying all of it.
std::unique_ptr<Checkpoint> openVerified(const std::filesystem::path &folder,
                                         Communicator &communicator);

/// The first whole one of those that `list` gives on rank 0, or null if it gives none. Each that is
/// passed over adds a line to `skipped`.
std::unique_ptr<Checkpoint>
openFirstWhole(const std::function<std::vector<std::filesystem::path>()> &list,
               Communicator &communicator, std::vector<std::string> &skipped);

/// Kinds of state, such as "moment1", that only one side has.
struct UnmatchedState {
  std::vector<std::string> fresh;
  std::vector<std::string> dropped;

  /// A line for each of the two that is not empty.
  std::vector<std::string> describe() const;
};

/// Throws unless the parameters are the same, by name and shape.
UnmatchedState match(const format::ProgramT &program, const Checkpoint &checkpoint);

/// Starts the session up, and then overwrites each rank's pieces with what the checkpoint has. The
/// two must match.
UnmatchedState restore(Session &session, const Checkpoint &checkpoint);

} // namespace dtc::runtime
