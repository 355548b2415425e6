// An all-reduce that adds in rank order. MPI's own picks its order by the message's size, so its
// bits would depend on how gradients are bucketed.
#pragma once

#include "runtime/comm/Summands.h"

#include <mpi.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace dtc::runtime {

/// Values are cut into rounds that fit in cache, and a round into one share per rank. Each rank
/// receives everyone's copy of its share, adds them up, and sends the sum back to all. A few rounds
/// are under way at once, each in a lane with its own scratch and message tags.
class OrderedAllReduce {
public:
  OrderedAllReduce(MPI_Comm world, int rank, int ranks);

  /// What the busiest rank sends.
  std::uint64_t bytesSent(const Summands &values) const;

  void start(const Summands &values, int ticket);
  /// Does all that can be done without waiting, and returns whether there was anything.
  bool advance();
  bool isDone(int ticket) const;
  bool isIdle() const;

private:
  enum class Phase : std::uint8_t { Idle, Scatter, Gather };

  struct Job {
    Summands values;
    int ticket = 0;
  };

  struct Lane {
    Phase phase = Phase::Idle;
    Job round;
    /// A share from each rank.
    std::vector<std::byte> received;
    std::vector<MPI_Request> requests;
  };

  bool beginRound();
  bool advance(Lane &lane);
  /// Posts the sends and receives of a phase.
  void enter(Lane &lane, Phase phase);
  template <typename T>
  void addShares(Lane &lane) const;
  Summands shareOf(const Lane &lane, int owner) const;
  std::byte *receivedFrom(Lane &lane, int sender) const;

  MPI_Comm world;
  int rank;
  int ranks;
  std::size_t maxShareBytes;

  /// Jobs from `nextJob` on have values that no round has taken yet.
  std::vector<Job> jobs;
  std::size_t nextJob = 0;
  /// Rounds take the lanes in turn, so all ranks agree on a round's tags.
  std::array<Lane, 4> lanes;
  std::size_t nextLane = 0;
  /// By ticket.
  std::vector<std::size_t> valuesLeft;
};

} // namespace dtc::runtime
