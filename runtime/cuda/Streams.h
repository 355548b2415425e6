// The order of work on the GPU, and the host's waits for it.
#pragma once

#include "runtime/comm/Communicator.h"
#include "runtime/cuda/Context.h"
#include "runtime/cuda/Watchdog.h"

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace dtc::runtime::gpu {

/// A command's communication through NCCL.
struct Errand {
  int ticket = 0;
  /// With its article: "an all-reduce along the data axis".
  std::string description;
  std::uint64_t bytesSent = 0;
};

struct Graph {
  CUgraphExec executable = nullptr;
  std::uint64_t bytesSent = 0;
};

/// Commands run on `compute`. The other two streams branch off from it and are joined back by
/// events, so the host need not wait for anything but what it reads.
class Streams {
public:
  Streams(Context &context, Communicator &communicator);
  Streams(const Streams &) = delete;
  Streams &operator=(const Streams &) = delete;
  ~Streams();

  /// What is queued on `then` from now on waits for all that is on `first`.
  void order(CUstream first, CUstream then);

  /// Calls `issue`, which queues work on `communication` and must not drain. That work follows all
  /// that is on `compute`, and runs beside what comes later, up to the wait for its ticket.
  void communicate(Errand errand, const std::function<void()> &issue);
  /// Makes `compute` wait. The host does not.
  void wait(int ticket);
  /// Waits until the GPU is idle. That is safe between any two commands, since a program also
  /// finishes if each of its operations blocks.
  void drain();

  /// Records what `issue` queues, and runs none of it. `issue` must not drain.
  Graph capture(const std::function<void()> &issue);
  void launch(const Graph &graph);
  /// A graph keeps the addresses that it was captured with.
  bool hasCaptured() const { return captures > 0; }

  /// Declares that the GPU may wait for other ranks. `check` throws if a link to one has failed.
  void dependOnPeers(std::function<void()> check) { checkPeers = std::move(check); }
  std::uint64_t bytesSent() const { return sent; }

  CUstream compute = nullptr;
  CUstream communication = nullptr;
  CUstream copy = nullptr;
  Watchdog watchdog;

private:
  /// Work between two events that may wait for other ranks.
  struct Pending {
    CUevent ready = nullptr;
    CUevent done = nullptr;
    std::string description;
  };

  CUevent createEvent();
  /// The event is not used again before the next drain.
  CUevent record(CUstream stream);
  CUevent supervise(CUevent ready, std::string description, CUstream stream,
                    const std::function<void()> &issue);
  void waitForAllTickets();
  void awaitOwnWork(CUevent event);

  Context &context;
  Communicator &communicator;
  std::function<void()> checkPeers;
  CUevent fence = nullptr;
  std::vector<CUevent> events;
  std::size_t eventsInUse = 0;
  /// Both since the last drain.
  std::map<int, CUevent> tickets;
  std::vector<Pending> pending;
  std::uint64_t sent = 0;
  int captures = 0;
};

/// GPU memory for one stream, which holds nothing from one command to the next. It reaches its
/// full size within the first step.
class Scratch {
public:
  Scratch(Context &context, Streams &streams, const char *purpose)
      : context(context), streams(streams), purpose(purpose) {}

  /// Drains, if it has to grow.
  Address reserve(std::uint64_t bytes);

private:
  Context &context;
  Streams &streams;
  const char *purpose;
  Address address = 0;
  std::uint64_t size = 0;
};

} // namespace dtc::runtime::gpu
