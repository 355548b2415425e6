// The process's one simulated GPU, which all three libraries share.
#pragma once

#include "test/cuda/standins/core/Graph.h"
#include "test/cuda/standins/core/Handles.h"
#include "test/cuda/standins/core/Memory.h"
#include "test/cuda/standins/core/Scheduler.h"
#include "test/cuda/standins/core/Settings.h"

namespace dtc::standin {

struct Stream;

struct Capture {
  Graph graph;
  /// By lane.
  std::vector<std::shared_ptr<Stream>> streams;
};

struct Stream {
  static constexpr std::string_view kName = "stream";

  std::size_t index = 0;
  std::shared_ptr<Capture> capture;
  std::size_t lane = 0;
  /// What the host last polled for.
  Clock polled;
};

/// What each thread has of its own.
struct ThreadState {
  bool hasContext = false;
  int captures = 0;
};

class Context {
public:
  /// Made on first use, and never destroyed.
  static Context &get();
  static ThreadState &thread();

  Stream &stream(const void *handle) const;
  /// Queues the operation, or captures it.
  void submit(const void *stream, Operation operation);
  /// Returns once all that `target` covers has run, or the device has faulted.
  void synchronize(const Clock &target);
  /// Whether all of `target` has run. The first poll for it says no.
  bool poll(const Clock &target, Clock &polled);
  /// Lets other threads and processes run. `attempt` counts the pauses of one wait.
  void pause(int attempt);

  void requireNotCapturing() const;
  /// For what may wait for the whole device, and so for a peer that waits for this host.
  void requireMayBlock() const;
  /// Counts a chance for `fault`, and says whether it strikes now.
  bool strikes(Fault fault);

  const Settings settings;
  Memory memory;
  Scheduler scheduler;
  Handles handles;

  /// The process that called cuInit, or 0.
  int owner = 0;
  int device = -1;
  int retains = 0;

private:
  Context();
  void serveCommunication();

  std::int64_t chances = 0;
  bool isServing = false;
};

/// Every call into a stand-in holds one of these. It has the context's lock.
class Call {
public:
  enum class Needs : std::uint8_t { Nothing, Context };

  explicit Call(const char *name, Needs needs = Needs::Context);
  ~Call();

  Context *operator->() const { return &context; }
  Context &operator*() const { return context; }

private:
  Activity activity;
  Context &context;
};

} // namespace dtc::standin
