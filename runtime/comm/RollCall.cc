#include "runtime/comm/RollCall.h"

#include "runtime/comm/Communicator.h"
#include "runtime/comm/Mpi.h"

#include <chrono>
#include <format>
#include <thread>

namespace dtc::runtime {

using namespace std::chrono_literals;

constexpr auto kTimeToAnswer = 1s;
/// A message this short leaves without waiting for its receiver.
constexpr std::size_t kMaxCauseBytes = 2048;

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

  const auto deadline = std::chrono::steady_clock::now() + kTimeToAnswer;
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

void announceFailure(MPI_Comm world, int rank, int ranks, std::string_view cause) {
  auto text = std::make_unique<std::string>(cause.substr(0, kMaxCauseBytes));
  std::vector<MPI_Request> requests(ranks, MPI_REQUEST_NULL);
  for (int other = 0; other < ranks; ++other)
    if (other != rank)
      MPI_Isend(text->data(), static_cast<int>(text->size()), MPI_CHAR, other, kFailureTag, world,
                &requests[other]);
  abandon(std::move(text));

  // They move only within calls of MPI, and this rank may make no more.
  const auto deadline = std::chrono::steady_clock::now() + kTimeToAnswer;
  int haveLeft = 0;
  while (MPI_Testall(ranks, requests.data(), &haveLeft, MPI_STATUSES_IGNORE) == MPI_SUCCESS &&
         haveLeft == 0 && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(1ms);
}

std::optional<std::string> findAnnouncedFailure(MPI_Comm world) {
  int hasArrived = 0;
  MPI_Status status;
  MPI_Iprobe(MPI_ANY_SOURCE, kFailureTag, world, &hasArrived, &status);
  if (hasArrived == 0)
    return std::nullopt;
  int length = 0;
  MPI_Get_count(&status, MPI_CHAR, &length);
  std::string cause(length, ' ');
  MPI_Recv(cause.data(), length, MPI_CHAR, status.MPI_SOURCE, kFailureTag, world,
           MPI_STATUS_IGNORE);
  return std::format("rank {} failed: {}", status.MPI_SOURCE, cause);
}

} // namespace dtc::runtime
