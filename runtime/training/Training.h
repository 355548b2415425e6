#pragma once

#include "dtc/Program.h"

#include <filesystem>

namespace dtc::runtime {

class Communicator;

struct TrainingOptions {
  /// Empty: a new folder under runs/.
  std::filesystem::path out;
  int threads = 1;
  /// Whether a person watches standard error, so that the progress line can be rewritten.
  bool isTerminal = false;
};

/// Runs the program's job from the first step to the last. Every rank calls it, and rank 0 writes
/// the run folder and reports to standard error. An exception may reach only some of the ranks, and
/// the caller must then end the others.
void train(const Program &program, Communicator &communicator, const TrainingOptions &options);

} // namespace dtc::runtime
