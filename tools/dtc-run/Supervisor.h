#pragma once

#include <string>
#include <vector>

namespace dtc::cli {

/// Starts `command`, with the flag --stall-board added, as `ranks` processes on this machine
/// through mpiexec, passes signals on, and returns the job's exit status. What the ranks write to
/// standard output goes to standard error, and what mpiexec says is shown only if the ranks could
/// not explain a failure themselves.
int superviseRanks(int ranks, const std::vector<std::string> &command);

} // namespace dtc::cli
