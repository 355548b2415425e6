// How one rank waits for others.
#pragma once

#include "runtime/comm/Communicator.h"

#include <mpi.h>

#include <chrono>
#include <optional>
#include <string_view>
#include <thread>

namespace dtc::runtime {

/// What a rank is waiting for.
struct Stall {
  /// With its article: "a barrier".
  std::string_view operation;
  const Group *group = nullptr;
  std::optional<int> peer;
};

/// Every wait for another rank goes through here. It always offers the core to others, since the
/// awaited rank may need it, naps once nothing has moved for a while, and at last throws Error.
class Waiter {
public:
  Waiter(Communicator &communicator, MPI_Comm world, WaitOptions options)
      : communicator(communicator), world(world), options(std::move(options)) {}

  std::chrono::duration<double> timeout() const { return options.timeout; }
  bool hasFailed() const { return isFailed; }
  /// Makes the other ranks' waits throw.
  void fail(std::string_view cause);

  /// `advance` returns whether anything moved, and `describe` a Stall.
  template <typename IsDone, typename Advance, typename Describe>
  void wait(const IsDone &isDone, const Advance &advance, const Describe &describe) {
    Clock::time_point lastMoved = Clock::now();
    while (!isDone()) {
      if (advance()) {
        lastMoved = Clock::now();
        endStall();
      } else if (Clock::now() - lastMoved < kBriefWait) {
        std::this_thread::yield();
      } else {
        nap(describe());
      }
    }
    endStall();
  }

private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kBriefWait{5};

  void nap(const Stall &stall);
  void endStall();
  [[noreturn]] void giveUp(const Stall &stall);

  Communicator &communicator;
  MPI_Comm world;
  WaitOptions options;
  bool isFailed = false;
  /// Both are of the present stall.
  std::optional<Clock::time_point> lastNap;
  std::chrono::duration<double> stalled{0};
};

} // namespace dtc::runtime
