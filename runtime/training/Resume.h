#pragma once

#include "runtime/checkpoint/Manifest.h"
#include "runtime/training/Training.h"

namespace dtc::runtime {

class Session;

struct Start {
  /// The steps and rows that are already taken.
  std::int64_t step = 0;
  std::int64_t position = 0;
  /// The step that ends the run.
  std::int64_t lastStep = 0;
  /// Empty if the run starts afresh.
  std::filesystem::path checkpoint;
  /// What the user should know: checkpoints that were skipped, and what has changed.
  std::vector<std::string> notes;
};

/// Gives the session its first state, from the checkpoint that the options ask for or else from the
/// job. `data` describes the job's. Writes no file. All ranks call it, and all throw if any does.
Start startSession(Session &session, const std::filesystem::path &runFolder,
                   const DataPosition &data, const TrainingOptions &options);

/// A line for each key whose value differs between two jobs, as dtc prints them.
std::vector<std::string> compareJobs(const std::string &before, const std::string &after);

} // namespace dtc::runtime
