// The calls that communicate. A group, or a call outside any, becomes one operation on its stream.
#include "test/cuda/standins/nccl/Part.h"

#include <unistd.h>

#include <csignal>

namespace dtc::standin::nccl {
namespace {

struct OpenGroup {
  int depth = 0;
  cudaStream_t stream = nullptr;
  std::vector<Part> parts;
};

thread_local OpenGroup openGroup;

/// A group's work on the device. Groups are ordered, so only one is under way at a time.
class Transit {
public:
  Transit(Context &context, std::vector<Part> parts, std::string name)
      : context(context), parts(std::move(parts)), name(std::move(name)) {}

  bool advance(Footprint &footprint) {
    if (std::any_of(parts.begin(), parts.end(),
                    [](const Part &part) { return part.communicator->isAborted; })) {
      exchange.reset();
      return true;
    }
    if (!exchange && !stuck)
      start();
    if (stuck)
      stuck->check();
    if (stuck || !exchange->poll())
      return false;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      parts[i].finish(*exchange, firsts[i], context.memory);
      footprint.read.add(parts[i].source());
      footprint.written.add(parts[i].target());
    }
    exchange.reset();
    return true;
  }

private:
  void start() {
    if (context.strikes(Fault::DeadRank))
      kill(getpid(), SIGKILL);
    const bool fails = context.strikes(Fault::NcclError);
    if (fails)
      parts.front().communicator->asyncError = failWith(ncclRemoteError, "a simulated link failed");
    if (fails || context.strikes(Fault::StuckRank)) {
      stuck.emplace();
      return;
    }
    exchange.emplace(Device, name);
    firsts.clear();
    for (const Part &part : parts)
      firsts.push_back(part.start(*exchange, context.memory));
  }

  Context &context;
  std::vector<Part> parts;
  std::string name;
  std::optional<Exchange> exchange;
  std::vector<std::size_t> firsts;
  std::optional<Patience> stuck;
};

/// The first use of a peer, or of a communicator's collectives, blocks the host.
void connect(Context &context, const std::vector<Part> &parts, const std::string &name) {
  Exchange exchange(Host, "the first use of " + name);
  for (const Part &part : parts) {
    Communicator &communicator = *part.communicator;
    const bool sends = part.kind == Part::Send;
    if (!communicator.connected.emplace(sends, part.isTransfer() ? part.other : -1).second)
      continue;
    require(!part.graphToken, "capture", {"a first use connects; run one step eagerly first"});
    if (part.isTransfer())
      communicator.pair(exchange, Channel::Connection, sends, part.other, "connecting", {});
    else
      communicator.share(exchange, Channel::Meeting, "a first collective", {});
  }
  exchange.finish(context);
}

void requireApart(const std::vector<Part> &parts) {
  for (const Part &part : parts)
    for (const Part &other : parts)
      if (&part != &other &&
          (part.target().overlaps(other.source()) || part.target().overlaps(other.target())))
        violate("overlap", {part.description(), " writes what ", other.description(),
                            " of the same group uses"});
}

ncclResult_t submitGroup(Context &context) {
  std::vector<Part> parts = std::exchange(openGroup.parts, {});
  if (context.scheduler.halted())
    return failWith(ncclUnhandledCudaError, "an illegal memory access was encountered");
  if (parts.empty())
    return ncclSuccess;
  std::string name = parts.front().description();
  if (parts.size() > 1)
    name += parts.size() == 2 ? " with " + parts.back().description()
                              : join({" with ", parts.size() - 1, " more"});
  requireApart(parts);
  connect(context, parts, name);
  const auto transit = std::make_shared<Transit>(context, std::move(parts), name);
  context.submit(openGroup.stream,
                 {Operation::Kind::Communication, name,
                  [transit](Footprint &footprint) { return transit->advance(footprint); }});
  return ncclSuccess;
}

ncclResult_t add(const char *name, Part part, ncclComm_t communicator, cudaStream_t stream) {
  const Call call(name);
  part.communicator = call->handles.share<Communicator>(communicator);
  if (call->stream(stream).capture)
    part.graphToken = part.communicator->graphToken;
  part.check(call->memory);
  require(openGroup.parts.empty() || openGroup.stream == stream, "nccl-order",
          {"a group must keep to one stream"});
  openGroup.stream = stream;
  openGroup.parts.push_back(std::move(part));
  return openGroup.depth > 0 ? ncclSuccess : submitGroup(*call);
}

} // namespace

void requireNoGroup() { require(openGroup.depth == 0, "nccl-group", {"a group is still open"}); }

} // namespace dtc::standin::nccl

using namespace dtc::standin;
using namespace dtc::standin::nccl;

ncclResult_t ncclGroupStart() {
  ++openGroup.depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  const Call call(__func__);
  require(openGroup.depth > 0, "nccl-group", {"no group is open"});
  return --openGroup.depth > 0 ? ncclSuccess : submitGroup(*call);
}

ncclResult_t ncclAllReduce(const void *send, void *receive, size_t count, ncclDataType_t type,
                           ncclRedOp_t reduction, ncclComm_t communicator, cudaStream_t stream) {
  return add(__func__, {Part::AllReduce, send, receive, count, type, reduction}, communicator,
             stream);
}

ncclResult_t ncclReduce(const void *send, void *receive, size_t count, ncclDataType_t type,
                        ncclRedOp_t reduction, int root, ncclComm_t communicator,
                        cudaStream_t stream) {
  return add(__func__, {Part::Reduce, send, receive, count, type, reduction, root}, communicator,
             stream);
}

ncclResult_t ncclReduceScatter(const void *send, void *receive, size_t count, ncclDataType_t type,
                               ncclRedOp_t reduction, ncclComm_t communicator,
                               cudaStream_t stream) {
  return add(__func__, {Part::ReduceScatter, send, receive, count, type, reduction}, communicator,
             stream);
}

ncclResult_t ncclAllGather(const void *send, void *receive, size_t count, ncclDataType_t type,
                           ncclComm_t communicator, cudaStream_t stream) {
  return add(__func__, {Part::AllGather, send, receive, count, type}, communicator, stream);
}

ncclResult_t ncclBroadcast(const void *send, void *receive, size_t count, ncclDataType_t type,
                           int root, ncclComm_t communicator, cudaStream_t stream) {
  return add(__func__, {Part::Broadcast, send, receive, count, type, ncclSum, root}, communicator,
             stream);
}

ncclResult_t ncclSend(const void *send, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t communicator, cudaStream_t stream) {
  return add(__func__, {Part::Send, send, nullptr, count, type, ncclSum, peer}, communicator,
             stream);
}

ncclResult_t ncclRecv(void *receive, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t communicator, cudaStream_t stream) {
  return add(__func__, {Part::Receive, nullptr, receive, count, type, ncclSum, peer}, communicator,
             stream);
}
