// Being one of the ranks that a launcher (mpiexec or srun) started.
#pragma once

#include <cstdint>
#include <string>

namespace dtc::cli {

/// Exit statuses.
inline constexpr int kFailed = 1;
inline constexpr int kBadInput = 2;
/// EX_TEMPFAIL: saved, and worth starting again.
inline constexpr int kStoppedEarly = 75;

struct LaunchedRank {
  int rank = 0;
  int ranks = 1;
};

/// What the launcher's environment says, which is known before MPI starts.
LaunchedRank findLaunchedRank();

/// Throws InputError, saying what would work, if a launcher started another number of ranks.
void checkLaunchedRanks(std::int64_t data, std::int64_t tensor, std::int64_t pipeline);

/// Prints the error and returns `status`. But if this process has joined other ranks, which may be
/// waiting for it, ends them all with that status instead: one of the ranks that failed speaks for
/// them all, and gives its number unless every rank failed alike.
int reportFailure(int status, const std::string &message);

/// Added to the exit status of ranks that dtc-run started, once the failure has been reported. It
/// tells such a status from mpiexec's own.
inline constexpr int kReportedStatusOffset = 100;

/// For a rank that dtc-run started: sends its messages past mpiexec's own, and turns on the offset.
void reportToSupervisor();

} // namespace dtc::cli
