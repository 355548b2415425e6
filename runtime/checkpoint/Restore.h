// From a checkpoint to a session of any layout. All ranks make these calls together, and all throw
// InputError if any does.
#pragma once

#include "runtime/checkpoint/Checkpoint.h"

#include <memory>

namespace dtc::runtime {

class Communicator;
class Session;

/// The ranks share the work of verifying all of it.
std::unique_ptr<Checkpoint> openVerified(const std::filesystem::path &folder,
                                         Communicator &communicator);

/// Kinds of state, such as "moment1", that only one side has.
struct UnmatchedState {
  std::vector<std::string> fresh;
  std::vector<std::string> dropped;
};

/// Starts the session up, and then overwrites each rank's pieces with what the checkpoint has. The
/// parameters must be the same, by name and shape.
UnmatchedState restore(Session &session, const Checkpoint &checkpoint);

} // namespace dtc::runtime
