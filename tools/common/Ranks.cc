#include "tools/common/Ranks.h"

#include "dtc/Error.h"
#include "runtime/comm/Communicator.h"

#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <format>
#include <functional>
#include <iostream>
#include <optional>
#include <thread>

namespace dtc::cli {
namespace {

using namespace std::chrono_literals;

/// The largest tag that every MPI allows.
constexpr int kFailureTag = 32767;
/// How long a failed rank listens for others. Rank 0 writes its last metrics meanwhile.
constexpr auto kListeningTime = 500ms;
/// How long a rank waits to be ended by the one that speaks for it.
constexpr auto kSilentTime = 10s;

int statusOffset = 0;

std::optional<int> firstNumberIn(std::initializer_list<const char *> variables) {
  for (const char *variable : variables)
    if (const char *text = std::getenv(variable))
      return static_cast<int>(std::strtol(text, nullptr, 10));
  return std::nullopt;
}

struct Failures {
  int lowestRank = 0;
  int alike = 1;
};

/// The other ranks may be inside a collective, so only point-to-point messages will do. Nothing
/// here blocks. `digest` must live until the abort, since the sends may never complete.
Failures exchangeFailures(int rank, int ranks, const std::uint64_t &digest) {
  for (int other = 0; other < ranks; ++other) {
    if (other == rank)
      continue;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(&digest, 1, MPI_UINT64_T, other, kFailureTag, MPI_COMM_WORLD, &request);
    MPI_Request_free(&request);
  }

  Failures failures{.lowestRank = rank};
  const auto deadline = std::chrono::steady_clock::now() + kListeningTime;
  for (int heard = 1; heard < ranks && std::chrono::steady_clock::now() < deadline;) {
    int hasArrived = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, kFailureTag, MPI_COMM_WORLD, &hasArrived, &status);
    if (hasArrived == 0) {
      std::this_thread::sleep_for(1ms);
      continue;
    }
    std::uint64_t theirs = 0;
    MPI_Recv(&theirs, 1, MPI_UINT64_T, status.MPI_SOURCE, kFailureTag, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    failures.lowestRank = std::min(failures.lowestRank, status.MPI_SOURCE);
    failures.alike += theirs == digest ? 1 : 0;
    ++heard;
  }
  return failures;
}

void printError(const std::string &message) { std::cerr << std::format("error: {}\n", message); }

[[noreturn]] void failTogether(int status, const std::string &message) {
  const auto [rank, ranks] = findLaunchedRank();
  const std::uint64_t digest = std::hash<std::string>()(message);
  const Failures failures = exchangeFailures(rank, ranks, digest);
  if (failures.lowestRank != rank)
    std::this_thread::sleep_for(kSilentTime);
  printError(failures.alike == ranks ? message : std::format("rank {}: {}", rank, message));
  MPI_Abort(MPI_COMM_WORLD, status + statusOffset);
  std::_Exit(status + statusOffset);
}

} // namespace

LaunchedRank findLaunchedRank() {
  if (!runtime::startedByLauncher())
    return {};
  return {.rank = firstNumberIn({"OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}).value_or(0),
          .ranks = runtime::launchedRankCount()};
}

void checkLaunchedRanks(std::int64_t data, std::int64_t tensor, std::int64_t pipeline) {
  const std::int64_t perReplica = tensor * pipeline;
  const int launched = findLaunchedRank().ranks;
  if (!runtime::startedByLauncher() || launched == data * perReplica)
    return;
  throw InputError(std::format(
      "the job needs {0} rank(s) (data {1} x tensor {2} x pipeline {3}), but the launcher started "
      "{4}. Start {0}, {5}or use no launcher: dtc starts its own ranks",
      data * perReplica, data, tensor, pipeline, launched,
      launched % perReplica == 0
          ? std::format("or set parallel.data to {}, ", launched / perReplica)
          : ""));
}

int reportFailure(int status, const std::string &message) {
  int hasJoined = 0;
  MPI_Initialized(&hasJoined);
  if (hasJoined != 0)
    failTogether(status, message);
  printError(message);
  return status + statusOffset;
}

void reportToSupervisor() {
  ::dup2(STDOUT_FILENO, STDERR_FILENO);
  statusOffset = kReportedStatusOffset;
}

} // namespace dtc::cli
