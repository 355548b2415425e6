#pragma once

#include "tools/common/CommandLine.h"

#include <filesystem>

namespace dtc::cli {

/// Runs `program` as `ranks` processes on this machine through mpiexec, restarts them after a
/// failure as often as `flags` allow, passes signals on, and returns the job's exit status. What
/// the ranks write to standard output goes to standard error, and what mpiexec says is shown only
/// if the ranks could not explain a failure themselves.
int superviseRanks(const std::filesystem::path &program, int ranks, RunFlags flags);

} // namespace dtc::cli
