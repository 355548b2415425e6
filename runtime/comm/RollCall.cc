#include "runtime/comm/RollCall.h"

#include "runtime/comm/Mpi.h"

#include <chrono>
#include <thread>

namespace dtc::runtime {

using namespace std::chrono_literals;

// A lost rank may make any of these calls fail, and is then merely silent.

bool isRollCalled(MPI_Comm world) {
  int hasArrived = 0;
  MPI_Iprobe(MPI_ANY_SOURCE, kRollCallTag, world, &hasArrived, MPI_STATUS_IGNORE);
  return hasArrived != 0;
}

std::vector<int> findSilentRanks(MPI_Comm world, int rank, int ranks) {
  std::vector<int> silent;
  for (int other = 0; other < ranks; ++other) {
    if (other == rank)
      continue;
    silent.push_back(other);
    MPI_Request request = MPI_REQUEST_NULL;
    if (MPI_Isend(nullptr, 0, MPI_BYTE, other, kRollCallTag, world, &request) == MPI_SUCCESS)
      MPI_Request_free(&request);
  }

  const auto deadline = std::chrono::steady_clock::now() + 1s;
  while (!silent.empty() && std::chrono::steady_clock::now() < deadline) {
    MPI_Status status;
    if (isRollCalled(world) &&
        MPI_Recv(nullptr, 0, MPI_BYTE, MPI_ANY_SOURCE, kRollCallTag, world, &status) == MPI_SUCCESS)
      std::erase(silent, status.MPI_SOURCE);
    else
      std::this_thread::sleep_for(1ms);
  }
  return silent;
}

} // namespace dtc::runtime
