// Who is still there? A rank that waits in vain often waits for one that is itself only waiting.
#pragma once

#include <mpi.h>

#include <vector>

namespace dtc::runtime {

/// Whether another rank has started a roll call, which this one must then join.
bool isRollCalled(MPI_Comm world);

/// Reports to all the other ranks, and returns those that do not do the same within a second.
std::vector<int> findSilentRanks(MPI_Comm world, int rank, int ranks);

} // namespace dtc::runtime
