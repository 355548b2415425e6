#include "test/cuda/standins/core/Scheduler.h"

#include "test/cuda/standins/core/Report.h"

#include <cfenv>
#include <cstdlib>

namespace dtc::standin {
namespace {

/// The device does not share the host's rounding direction, or its treatment of subnormals.
class DefaultFloats {
public:
  DefaultFloats() {
    std::fegetenv(&saved);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloats() { std::fesetenv(&saved); }

private:
  std::fenv_t saved{};
};

bool launchOrderIsImplicit() {
  const char *value = std::getenv("NCCL_LAUNCH_ORDER_IMPLICIT");
  return value && std::string_view(value) == "1";
}

} // namespace

Scheduler::Scheduler(const Settings &settings, Memory &memory)
    : order(settings.order), shuffler(settings.seed), memory(memory) {}

std::size_t Scheduler::addStream() {
  queues.emplace_back();
  return queues.size() - 1;
}

void Scheduler::orderCommunication(std::size_t stream, const Operation &operation) {
  Clock &clock = clockOf(stream);
  if (launchOrderIsImplicit())
    clock.merge(communicated);
  require(clock.covers(communicated), "nccl-order",
          {operation.name, " on stream ", stream,
           " is not ordered after the NCCL operation before it, which is on another stream"});
}

void Scheduler::submit(std::size_t stream, const SharedOperation &operation) {
  Queue &queue = queues[stream];
  queue.clock.merge(host);
  const bool communicates = operation->kind == Operation::Kind::Communication;
  if (communicates)
    orderCommunication(stream, *operation);

  Clock after = queue.clock;
  const Moment moment = queue.clock.advance(stream);
  queue.waiting.push_back({operation, std::move(after), moment});
  submitted.merge(moment);
  if (communicates)
    communicated = queue.clock;
  memory.pinned.watch(operation->pinnedSource, false, moment);
  memory.pinned.watch(operation->pinnedTarget, true, moment);

  if (order == StreamOrder::Eager)
    advance(submitted);
  // A little slower than the host on average, so that there are streams to choose from.
  while (order == StreamOrder::Random && shuffler.below(5) < 2 && step(submitted))
    ;
}

bool Scheduler::advance(const Clock &target) {
  while (!isHalted && !done.covers(target))
    if (!step(order == StreamOrder::Lazy ? target : submitted))
      return isHalted;
  return true;
}

bool Scheduler::step(const Clock &wanted) {
  std::vector<Queue *> ready;
  for (Queue &queue : queues)
    if (!queue.waiting.empty() && wanted.covers(queue.waiting.front().moment) &&
        done.covers(queue.waiting.front().after))
      ready.push_back(&queue);
  const std::size_t first =
      order == StreamOrder::Random && !ready.empty() ? shuffler.below(ready.size()) : 0;
  for (std::size_t i = 0; i < ready.size() && !isHalted; ++i)
    if (runFront(*ready[(first + i) % ready.size()]))
      return true;
  return false;
}

bool Scheduler::runFront(Queue &queue) {
  const Queued queued = queue.waiting.front();
  const Operation &operation = *queued.operation;
  const Activity activity(operation.name.c_str());
  const DefaultFloats floats;
  Footprint footprint;
  if (!operation.run(footprint))
    return false;

  if (operation.kind != Operation::Kind::Fill)
    for (Ranges *touched : {&footprint.written, &footprint.read})
      if (const auto address = touched->firstShared(memory.fences))
        violate("fence", {"it touches the gap at ", memory.describe(*address)});
  checkRaces(queued, footprint);
  done.merge(queued.moment);
  queue.history.push_back({operation.name, queued.moment, std::move(footprint)});
  queue.waiting.pop_front();
  return true;
}

void Scheduler::checkRaces(const Queued &queued, Footprint &footprint) {
  for (Queue &queue : queues) {
    for (auto other = queue.history.rbegin();
         other != queue.history.rend() && !queued.after.covers(other->moment); ++other) {
      const auto check = [&](Ranges &mine, const char *myVerb, Ranges &theirs, const char *verb) {
        if (const auto address = mine.firstShared(theirs))
          violate("stream-race", {"on stream ", queued.moment.stream, " it ", myVerb, " ",
                                  memory.describe(*address), ", which ", other->name, " ", verb,
                                  " on stream ", other->moment.stream, "; no event orders them"});
      };
      check(footprint.read, "reads", other->footprint.written, "writes");
      check(footprint.written, "writes", other->footprint.written, "writes");
      check(footprint.written, "writes", other->footprint.read, "reads");
    }
  }
}

void Scheduler::observe(const Clock &target) {
  host.merge(target);
  memory.pinned.release(host);

  const auto isSettled = [&](Moment moment) {
    return host.covers(moment) &&
           std::all_of(queues.begin(), queues.end(), [&](const Queue &queue) {
             return queue.waiting.empty() || queue.waiting.front().after.covers(moment);
           });
  };
  for (Queue &queue : queues)
    while (!queue.history.empty() && isSettled(queue.history.front().moment))
      queue.history.pop_front();
}

} // namespace dtc::standin
