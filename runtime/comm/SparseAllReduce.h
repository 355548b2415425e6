// An all-reduce of values that are mostly zero.
#pragma once

#include "runtime/comm/Summands.h"

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

namespace dtc::runtime {

/// Each rank sends the same number of (index, value) pairs to every other, and then adds up all the
/// ranks' pairs in rank order. That gives the sums of OrderedAllReduce.
class SparseAllReduce {
public:
  SparseAllReduce(MPI_Comm world, int rank, int ranks);

  /// What each rank sends.
  std::uint64_t bytesSent(const Summands &values, std::size_t nonzeros) const;

  void start(const Summands &values, std::size_t nonzeros, int ticket);
  /// Completes the sums whose pairs have arrived, and returns whether there were any.
  bool advance();
  bool isDone(int ticket) const;
  bool isIdle() const { return underWay.empty(); }

private:
  struct Exchange {
    Summands values;
    std::size_t nonzeros = 0;
    /// Each rank's pairs, by rising index. Those that it does not need have the index `count`.
    std::vector<std::byte> pairs;
    std::vector<MPI_Request> requests;
  };

  void post(Exchange &exchange) const;
  bool complete(Exchange &exchange);

  MPI_Comm world;
  int rank;
  int ranks;
  /// By ticket. They keep their buffers for the next step.
  std::map<int, Exchange> exchanges;
  std::vector<int> underWay;
  /// By rank: how many of its pairs have been added.
  std::vector<std::size_t> cursors;
};

} // namespace dtc::runtime
