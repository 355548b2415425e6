// The ranks of a job, and the ways in which they exchange data.
#pragma once

#include "runtime/comm/Group.h"
#include "runtime/comm/Segments.h"
#include "runtime/comm/Summands.h"

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace dtc::runtime {

struct Message {
  bool isSend = false;
  /// A rank of the job.
  int peer = 0;
  std::span<std::byte> bytes;
};

/// Works on host memory. Any two ranks make the calls that concern them both in the same order,
/// each from one thread. If they would finish when run one at a time, with no buffering, they
/// finish here.
///
/// A wait throws Error if it times out, or if another rank has failed. No call may follow.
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
  /// Every rank gets each rank's bytes, end to end in rank order. Their lengths are equal.
  virtual std::vector<std::byte> allGather(std::span<const std::byte> bytes) = 0;

  // The caller picks each `ticket`, a small number from 0 that is free again once it has been
  // waited for. Until then the group and the data must stay, but not the lists that describe them.

  /// Reduces `values` over the group, in place. Each element is added up in the members' order and
  /// rounded once, so its bits depend neither on the rank nor on how tensors are packed into calls.
  ///
  /// For a sum, `nonzeros`, the same on all members, promises that none has more values that are
  /// not zero. Only those then travel, if that is less to send.
  virtual void startAllReduce(const Group &group, const Summands &values, Reduction reduction,
                              int ticket, std::optional<std::size_t> nonzeros = std::nullopt) = 0;
  /// Writes each whole from all the members' pieces.
  virtual void startAllGather(const Group &group, std::span<const Segment> segments,
                              int ticket) = 0;
  /// Writes each piece from the sum of all the members' wholes, with the bits of an all-reduce.
  virtual void startReduceScatter(const Group &group, std::span<const Segment> segments, DType type,
                                  int ticket) = 0;
  /// Messages from one rank to another match in order, and both know their lengths.
  virtual void startExchange(std::span<const Message> messages, int ticket) = 0;

  /// Moves all that was started along, without blocking.
  virtual void progress() = 0;
  /// Returns at once for a ticket that is free.
  virtual void wait(int ticket) = 0;
  /// Waits for other ranks in an `operation` that goes another way, such as through NCCL.
  virtual void waitUntil(std::string_view operation, const std::function<bool()> &isDone) = 0;
  /// How long any wait may last.
  virtual std::chrono::duration<double> timeout() const = 0;
  /// Whether no message is under way. After a failure, some may be for ever.
  virtual bool isIdle() const = 0;
  /// The payload of all that was started so far. A collective counts as its busiest member's.
  virtual std::uint64_t bytesSent() const = 0;

  /// Tells the others of a failure that they cannot know of, so that their waits throw.
  virtual void fail(std::string_view cause) = 0;
  /// Whether this rank has said so, or a wait has thrown.
  virtual bool hasFailed() const = 0;
};

/// Keeps memory that messages under way may point into. They cannot be called back, nor awaited
/// once a rank has failed.
template <typename T>
void abandon(std::unique_ptr<T> memory) {
  [[maybe_unused]] static T *volatile abandoned = nullptr;
  abandoned = memory.release();
}

/// A job of one rank. It never touches MPI, which is slow to start.
std::unique_ptr<Communicator> createSoloCommunicator();

inline constexpr std::chrono::duration<double> kDefaultTimeout = std::chrono::minutes(30);
inline constexpr std::size_t kStallNoteBytes = 128;

struct WaitOptions {
  /// A wait in which nothing moves for this long fails, on every rank that still answers.
  std::chrono::duration<double> timeout = kDefaultTimeout;
  /// Optional. It ends the job, which the wait would otherwise leave to whoever catches its Error.
  std::function<void(const std::string &message)> onTimeout;
  /// Optional. During a long wait it says for whom and in what, and at other times it is "".
  std::span<char> stallNote;
};

/// Joins all the processes of the launcher. MPI is initialized if the process has not done so, and
/// is then finalized at exit.
std::unique_ptr<Communicator> createMpiCommunicator(const WaitOptions &options = {});

/// Whether this process is a rank that mpiexec or srun started.
bool startedByLauncher();

/// The launcher's ranks, or 1.
int launchedRankCount();
/// Those on this machine.
int localRankCount();
/// This process's place among them.
int localRank();

/// The cores that this process may use, shared among the local ranks; at least 1.
int defaultThreadCount();

} // namespace dtc::runtime
