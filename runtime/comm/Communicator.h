// The ranks of a job, and the ways in which they exchange data.
#pragma once

#include "runtime/comm/Summands.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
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
  /// Replaces `bytes`, length included, with those of rank `root`.
  virtual void broadcast(std::vector<std::byte> &bytes, int root = 0) = 0;
  /// Rank 0 gets each rank's bytes, in rank order; their lengths may differ. Others get nothing.
  virtual std::vector<std::vector<std::byte>> gather(std::span<const std::byte> bytes) = 0;
  /// One message between two different ranks, which both know its length. Messages arrive in order,
  /// and `send` may wait for the `receive`.
  virtual void send(int to, std::span<const std::byte> bytes) = 0;
  virtual void receive(int from, std::span<std::byte> bytes) = 0;

  /// Starts to sum `values` over the ranks, in place. Each element is added up in fp32 in rank
  /// order and rounded once, so its bits depend neither on the rank nor on how tensors are packed
  /// into calls. The caller picks `ticket`, a small number from 0 that is free again once it has
  /// been waited for.
  ///
  /// `nonzeros`, the same on all ranks, promises that none has more values that are not zero. Only
  /// those then travel, if that is less to send.
  virtual void startAllReduce(const Summands &values, int ticket,
                              std::optional<std::size_t> nonzeros = std::nullopt) = 0;
  /// Moves the started all-reduces along without blocking.
  virtual void progress() = 0;
  virtual void wait(int ticket) = 0;
  virtual void waitForAll() = 0;
  /// The busiest rank's payload in all the all-reduces so far. Every rank knows it unasked.
  virtual std::uint64_t bytesSent() const = 0;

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

} // namespace dtc::runtime
