#include "runtime/cuda/Streams.h"

#include "dtc/Error.h"

#include <exception>
#include <thread>
#include <utility>

namespace dtc::runtime::gpu {
namespace {

bool isReached(CUevent event) {
  const CUresult result = DTC_FUNCTION(Driver, cuEventQuery)(event);
  if (result == CUDA_ERROR_NOT_READY)
    return false;
  checkCuda(result, "cuEventQuery");
  return true;
}

CUstream createStream(Context &context, int priority) {
  CUstream stream = nullptr;
  DTC_CUDA(cuStreamCreateWithPriority, &stream, CU_STREAM_NON_BLOCKING, priority);
  context.atEnd([stream] { DTC_CUDA(cuStreamDestroy, stream); });
  return stream;
}

} // namespace

Streams::Streams(Context &context, Communicator &communicator)
    : watchdog(communicator.rank()), context(context), communicator(communicator) {
  int low = 0;
  int high = 0;
  DTC_CUDA(cuCtxGetStreamPriorityRange, &low, &high);
  compute = createStream(context, low);
  copy = createStream(context, low);
  // Other ranks wait while NCCL's kernel queues behind a large grid.
  communication = createStream(context, high);
  fence = createEvent();
}

Streams::~Streams() {
  // After a failure, the other ranks may never do their part.
  if (checkPeers && communicator.size() > 1 && std::uncaught_exceptions() > 0) {
    context.abandon();
    return;
  }
  try {
    context.makeCurrent();
    drain();
  } catch (const Error &) {
    context.abandon();
  }
}

CUevent Streams::createEvent() {
  CUevent event = nullptr;
  DTC_CUDA(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  context.atEnd([event] { DTC_CUDA(cuEventDestroy, event); });
  return event;
}

CUevent Streams::record(CUstream stream) {
  if (eventsInUse == events.size())
    events.push_back(createEvent());
  DTC_CUDA(cuEventRecord, events[eventsInUse], stream);
  return events[eventsInUse++];
}

void Streams::order(CUstream first, CUstream then) {
  DTC_CUDA(cuEventRecord, fence, first);
  DTC_CUDA(cuStreamWaitEvent, then, fence, 0);
}

CUevent Streams::supervise(CUevent ready, std::string description, CUstream stream,
                           const std::function<void()> &issue) {
  watchdog.arm(communicator.timeout(), description);
  issue();
  return pending.emplace_back(Pending{ready, record(stream), std::move(description)}).done;
}

void Streams::communicate(Errand errand, const std::function<void()> &issue) {
  CUevent ready = record(compute);
  DTC_CUDA(cuStreamWaitEvent, communication, ready, 0);
  tickets[errand.ticket] = supervise(ready, std::move(errand.description), communication, issue);
  sent += errand.bytesSent;
}

void Streams::wait(int ticket) {
  if (const auto entry = tickets.extract(ticket))
    DTC_CUDA(cuStreamWaitEvent, compute, entry.mapped(), 0);
}

void Streams::waitForAllTickets() {
  while (!tickets.empty())
    wait(tickets.begin()->first);
}

/// It has no deadline, since no other rank can hold it up.
void Streams::awaitOwnWork(CUevent event) {
  while (!isReached(event)) {
    communicator.progress();
    std::this_thread::yield();
  }
}

void Streams::drain() {
  // Polling never blocks, and the communicator's deadline can also say which rank is silent.
  watchdog.disarm();
  for (const Pending &work : pending) {
    awaitOwnWork(work.ready);
    communicator.waitUntil(work.description, [&] {
      if (isReached(work.done))
        return true;
      checkPeers();
      return false;
    });
  }
  order(copy, compute);
  awaitOwnWork(record(compute));
  pending.clear();
  tickets.clear();
  eventsInUse = 0;
}

Graph Streams::capture(const std::function<void()> &issue) {
  drain();
  ++captures;
  const std::uint64_t sentBefore = sent;
  CUgraph captured = nullptr;
  const auto end = [&] {
    pending.clear();
    tickets.clear();
    watchdog.disarm();
    return DTC_FUNCTION(Driver, cuStreamEndCapture)(compute, &captured);
  };
  DTC_CUDA(cuStreamBeginCapture, compute, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  try {
    issue();
    waitForAllTickets();
  } catch (...) {
    end();
    throw;
  }
  checkCuda(end(), "cuStreamEndCapture");

  Graph graph{.bytesSent = std::exchange(sent, sentBefore) - sentBefore};
  // Without the flag, NCCL's kernels would lose the priority of their stream.
  const CUresult result = DTC_FUNCTION(Driver, cuGraphInstantiate)(
      &graph.executable, captured, CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY);
  DTC_CUDA(cuGraphDestroy, captured);
  checkCuda(result, "cuGraphInstantiate");
  context.atEnd([graph] { DTC_CUDA(cuGraphExecDestroy, graph.executable); });
  return graph;
}

void Streams::launch(const Graph &graph) {
  waitForAllTickets();
  const auto issue = [&] { DTC_CUDA(cuGraphLaunch, graph.executable, compute); };
  if (checkPeers)
    supervise(record(compute), "a CUDA graph that communicates", compute, issue);
  else
    issue();
  sent += graph.bytesSent;
}

Address Scratch::reserve(std::uint64_t bytes) {
  if (bytes <= size)
    return address;
  streams.drain();
  size = 0;
  if (!streams.hasCaptured())
    context.free(address);
  address = context.allocate(bytes, purpose);
  size = bytes;
  return address;
}

} // namespace dtc::runtime::gpu
