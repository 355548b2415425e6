#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>

namespace dtc::runtime::gpu {

/// Ends the process if one call stays blocked while another rank is awaited. NCCL blocks while it
/// connects, and any launch does once the GPU's queue is full; neither can be called back. The
/// launcher then ends the other ranks.
///
/// Its thread calls neither CUDA nor MPI, whose locks the blocked thread may hold.
class Watchdog {
public:
  using Seconds = std::chrono::duration<double>;

  /// Marks the time in which the owner's thread is in a call. These do not nest.
  class Call {
  public:
    explicit Call(Watchdog &watchdog) : edges(watchdog.edges) { ++edges; }
    Call(const Call &) = delete;
    Call &operator=(const Call &) = delete;
    ~Call() { ++edges; }

  private:
    std::atomic<std::uint64_t> &edges;
  };

  explicit Watchdog(int rank) : rank(rank) {}
  ~Watchdog();

  /// `operation` has its article: "an all-reduce".
  void arm(Seconds limit, const std::string &operation);
  void disarm();

private:
  void patrol();

  int rank;
  /// Odd during a call.
  std::atomic<std::uint64_t> edges = 0;

  std::mutex mutex;
  std::condition_variable ending;
  bool isEnding = false;
  Seconds limit{0};
  /// Empty when disarmed.
  std::string awaited;
  std::thread thread;
};

} // namespace dtc::runtime::gpu
