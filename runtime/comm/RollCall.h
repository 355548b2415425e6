// Who is still there? A rank that waits in vain often waits for one that is itself only waiting.
#pragma once

#include <mpi.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dtc::runtime {

/// Whether another rank has started a roll call, which this one must then join.
bool isRollCalled(MPI_Comm world);

/// Reports to all the other ranks, and returns those that do not do the same within a second.
std::vector<int> findSilentRanks(MPI_Comm world, int rank, int ranks);

/// Spares the other ranks the wait for one that has failed, and tells them why it has.
void announceFailure(MPI_Comm world, int rank, int ranks, std::string_view cause);
/// One that another rank has announced, with that rank's number.
std::optional<std::string> findAnnouncedFailure(MPI_Comm world);

} // namespace dtc::runtime
