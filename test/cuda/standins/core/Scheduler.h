// Streams as queues, run in the order that the settings ask for, and checked for races.
#pragma once

#include "test/cuda/standins/core/Clock.h"
#include "test/cuda/standins/core/Memory.h"
#include "test/cuda/standins/core/Operation.h"
#include "test/cuda/standins/core/Settings.h"
#include "test/cuda/standins/core/Shuffler.h"

#include <deque>

namespace dtc::standin {

/// An event is only a clock, and a wait merges it into a stream's. An operation is ready once all
/// that its clock covers has run. Two that conflict must be ordered by their clocks, so a race
/// fails in every order.
class Scheduler {
public:
  Scheduler(const Settings &settings, Memory &memory);

  std::size_t addStream();
  /// What the stream's next operation will come after.
  Clock &clockOf(std::size_t stream) { return queues[stream].clock; }
  void submit(std::size_t stream, const SharedOperation &operation);

  /// Runs what `target` covers. Returns false if that has to wait for another process.
  bool advance(const Clock &target);
  /// The host has learned that all of `target` has run.
  void observe(const Clock &target);
  bool isObserved(const Clock &target) const { return host.covers(target); }

  const Clock &everything() const { return submitted; }
  /// Covers all communication so far.
  const Clock &communication() const { return communicated; }

  /// After a fault nothing more runs.
  void halt() { isHalted = true; }
  bool halted() const { return isHalted; }

private:
  struct Queued {
    SharedOperation operation;
    /// What must have run first.
    Clock after;
    Moment moment;
  };

  struct Finished {
    std::string name;
    Moment moment;
    Footprint footprint;
  };

  struct Queue {
    Clock clock;
    std::deque<Queued> waiting;
    /// Those that something may yet race with.
    std::deque<Finished> history;
  };

  void orderCommunication(std::size_t stream, const Operation &operation);
  /// Runs one ready operation that `wanted` covers, if it can.
  bool step(const Clock &wanted);
  bool runFront(Queue &queue);
  void checkRaces(const Queued &queued, Footprint &footprint);

  StreamOrder order;
  Shuffler shuffler;
  Memory &memory;
  std::deque<Queue> queues;
  Clock submitted;
  Clock communicated;
  Clock done;
  Clock host;
  bool isHalted = false;
};

} // namespace dtc::standin
