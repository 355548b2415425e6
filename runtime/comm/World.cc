#include "runtime/comm/World.h"

#include "runtime/comm/Communicator.h"
#include "runtime/comm/Mpi.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <format>
#include <thread>

namespace dtc::runtime {
namespace {

using namespace std::chrono_literals;
using Seconds = std::chrono::duration<double>;

/// How long the other ranks have to report a failure and end, once one has.
constexpr Seconds kTimeToFollow = 5s;

std::atomic<bool> isRankLost = false;

bool completes(MPI_Request &request, Seconds limit) {
  using Clock = std::chrono::steady_clock;
  int isDone = 0;
  for (Seconds waited{0}; waited < limit;) {
    const Clock::time_point start = Clock::now();
    if (MPI_Test(&request, &isDone, MPI_STATUS_IGNORE) != MPI_SUCCESS || isDone != 0)
      break;
    std::this_thread::sleep_for(200us);
    waited += std::min<Seconds>(Clock::now() - start, kLongestNap);
  }
  return isDone != 0;
}

struct Ending {
  /// A forked child inherits the handler, but is no rank.
  pid_t process = ::getpid();
  MPI_Comm world = MPI_COMM_NULL;
};

/// MPI_Finalize waits for all ranks, and after a failure some may be waiting for this one instead.
/// A process that ends without it has the launcher end them.
void finalizeIfAllDo(int exitStatus, void *argument) {
  const auto &ending = *static_cast<const Ending *>(argument);
  if (::getpid() != ending.process || isMpiFinalized())
    return;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(ending.world, &request);
  if (completes(request, exitStatus != 0 || isRankLost ? kTimeToFollow : Seconds::max()))
    MPI_Finalize();
}

void initializeMpi() {
  if (isMpiFinalized())
    throw Error("cannot join the other ranks: this process has already finalized MPI");
  int initialized = 0;
  MPI_Initialized(&initialized);
  if (initialized != 0)
    return;
  int provided = 0;
  checkMpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided));
  static Ending ending;
  checkMpi(MPI_Comm_dup(MPI_COMM_WORLD, &ending.world));
  ::on_exit(finalizeIfAllDo, &ending);
}

} // namespace

MPI_Comm joinWorld(Seconds timeout) {
  initializeMpi();
  auto copy = std::make_unique<MPI_Comm>(MPI_COMM_NULL);
  MPI_Request request = MPI_REQUEST_NULL;
  checkMpi(MPI_Comm_idup(MPI_COMM_WORLD, copy.get(), &request));
  if (!completes(request, timeout)) {
    abandon(std::move(copy));
    noteLostRank();
    throw Error(
        std::format("timed out after {} s, waiting for the other ranks to start", timeout.count()));
  }
  checkMpi(MPI_Comm_set_errhandler(*copy, MPI_ERRORS_RETURN));
  return *copy;
}

bool isMpiFinalized() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  return finalized != 0;
}

void noteLostRank() { isRankLost = true; }

} // namespace dtc::runtime
