// The ranks of a job, and the ways in which they exchange data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace dtc::runtime {

/// Every rank makes the same collective calls in the same order, from one thread.
class Communicator {
public:
  virtual ~Communicator() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  virtual void barrier() = 0;
  /// Replaces `bytes`, length included, with those of rank 0.
  virtual void broadcast(std::vector<std::byte> &bytes) = 0;
  /// Rank 0 gets each rank's bytes, in rank order; their lengths may differ. Others get nothing.
  virtual std::vector<std::vector<std::byte>> gather(std::span<const std::byte> bytes) = 0;

  /// Starts to sum `values` over the ranks, in place. Each element is added up in rank order, so
  /// its bits depend neither on the rank nor on how tensors are packed into calls. The caller picks
  /// `ticket`, a small number from 0 that is free again once it has been waited for.
  virtual void startAllReduce(std::span<float> values, int ticket) = 0;
  /// Moves the started all-reduces along without blocking.
  virtual void progress() = 0;
  virtual void wait(int ticket) = 0;

  /// Ends every rank at once, for a failure that the others cannot know of.
  [[noreturn]] virtual void abort(int exitStatus) = 0;
};

/// A job of one rank. It never touches MPI, which is slow to start.
std::unique_ptr<Communicator> createSoloCommunicator();

/// Joins all the processes of the launcher. MPI is initialized if the process has not done so, and
/// is then finalized at exit.
std::unique_ptr<Communicator> createMpiCommunicator();

/// Whether this process is a rank that mpiexec or srun started.
bool startedByLauncher();

/// The launcher's ranks on this machine, or 1.
int localRankCount();

/// The cores that this process may use, shared among the local ranks; at least 1.
int defaultThreadCount();

/// The bytes that each of `ranks` sends to all-reduce `count` values, up to rounding of its share.
std::uint64_t allReduceBytesSent(std::int64_t count, int ranks);

} // namespace dtc::runtime
