// Making, asking and ending communicators. All are blocking.
#include "test/cuda/standins/nccl/Communicator.h"

#include <cstdlib>
#include <cstring>

namespace dtc::standin::nccl {
namespace {

std::atomic<const char *> lastError = "";

std::uint64_t keyOf(std::initializer_list<std::uint64_t> parts) {
  std::uint64_t key = 0;
  for (const std::uint64_t part : parts)
    key = mix(key + part + 1);
  return key | 1;
}

struct UniqueId {
  BoardId root = 0;
  std::uint64_t roster = 0;
};

/// Blocks until every rank has come, and returns what each brought.
std::vector<std::int64_t> meet(Context &context, Communicator &communicator,
                               const std::string &signature, std::int64_t value = 0) {
  Exchange exchange(Host, signature);
  communicator.share(exchange, Channel::Meeting, signature, std::as_bytes(std::span(&value, 1)));
  exchange.finish(context);
  std::vector<std::int64_t> values(communicator.size());
  for (std::size_t rank = 0; rank < values.size(); ++rank)
    std::memcpy(&values[rank], exchange.received(rank).data(), sizeof value);
  return values;
}

void checkConfig(const ncclConfig_t *config) {
  if (!config)
    return;
  const ncclConfig_t fresh = NCCL_CONFIG_INITIALIZER;
  require(config->magic == fresh.magic && config->size == fresh.size, "arguments",
          {"the config does not come from NCCL_CONFIG_INITIALIZER"});
  require(config->blocking != 0, "not-simulated", {"communicators that do not block"});
}

std::vector<Board *> findPeers(Context &context, UniqueId id, int rank, int ranks) {
  Board *root = Board::open(id.root);
  require(root && id.roster < root->rosters.size(), "nccl-id",
          {"the id is not from ncclGetUniqueId in a process that still runs"});
  Board::Roster &roster = root->rosters[id.roster];
  require(rank >= 0 && rank < ranks && std::cmp_less_equal(ranks, roster.size()), "arguments",
          {"rank ", rank, " of ", ranks, "; at most ", roster.size(), " are simulated"});
  require(roster[rank].exchange(Board::own().id) == 0, "nccl-id",
          {"rank ", rank, " has already joined with this id"});

  std::vector<Board *> boards;
  const Patience patience;
  for (int peer = 0; peer < ranks; ++peer) {
    for (int attempt = 0; !roster[peer]; ++attempt) {
      patience.check();
      context.pause(attempt);
    }
    boards.push_back(Board::open(roster[peer]));
    require(boards.back() != nullptr, "nccl-id", {"rank ", peer, " ended while it joined"});
  }
  return boards;
}

/// Tells GPUs apart as NCCL does, so a process can claim to be on another host.
std::int64_t placeOf(const Context &context) {
  const char *host = std::getenv("NCCL_HOSTID");
  return static_cast<std::int64_t>(std::hash<std::string_view>()(host ? host : "") +
                                   context.device);
}

void finalize(Context &context, Communicator &communicator) {
  requireNoGroup();
  context.requireMayBlock();
  if (!std::exchange(communicator.isFinalized, true) && !context.scheduler.halted())
    meet(context, communicator, "ncclCommFinalize");
}

void requireNoGraph(const Context &context, const Communicator &communicator) {
  require(communicator.graphToken.use_count() == 1 || context.scheduler.halted(), "nccl-graph",
          {"this hangs while a graph that uses the communicator lives"});
}

} // namespace

ncclResult_t failWith(ncclResult_t result, const char *message) {
  lastError = message;
  return result;
}

std::size_t Communicator::share(Exchange &exchange, Channel channel, const std::string &signature,
                                std::span<const std::byte> bytes) {
  const std::uint64_t count = counts[{static_cast<int>(channel), -1, -1}]++;
  const auto keyFrom = [&](std::uint64_t poster) {
    return keyOf({id, static_cast<std::uint64_t>(channel), count, poster});
  };
  exchange.post(keyFrom(rank), signature, bytes, size());
  const std::size_t first = exchange.want(*boards[0], keyFrom(0), signature);
  for (int peer = 1; peer < size(); ++peer)
    exchange.want(*boards[peer], keyFrom(peer), signature);
  return first;
}

std::size_t Communicator::pair(Exchange &exchange, Channel channel, bool sends, int peer,
                               const std::string &signature, std::span<const std::byte> bytes) {
  const std::uint64_t count = counts[{static_cast<int>(channel), sends, peer}]++;
  const auto keyFrom = [&](std::uint64_t poster, std::uint64_t reader, bool isSender) {
    return keyOf({id, static_cast<std::uint64_t>(channel), count, poster, reader, isSender});
  };
  exchange.post(keyFrom(rank, peer, sends), signature, bytes, 1);
  return exchange.want(*boards[peer], keyFrom(peer, rank, !sends), signature);
}

} // namespace dtc::standin::nccl

using namespace dtc::standin;
using namespace dtc::standin::nccl;

ncclResult_t ncclGetVersion(int *version) {
  *version = NCCL_VERSION_CODE;
  return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result) {
  constexpr const char *kTexts[] = {"no error",       "unhandled cuda error", "system error",
                                    "internal error", "invalid argument",     "invalid usage",
                                    "remote error",   "operation in progress"};
  return result < std::size(kTexts) ? kTexts[result] : "unknown result code";
}

const char *ncclGetLastError(ncclComm_t) { return lastError; }

ncclResult_t ncclGetUniqueId(ncclUniqueId *result) {
  const Call call(__func__, Call::Needs::Nothing);
  static std::uint64_t made = 0;
  require(made < Board::own().rosters.size(), "not-simulated", {"so many ids"});
  const UniqueId id{Board::own().id, made++};
  *result = {};
  std::memcpy(result, &id, sizeof id);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *handle, int ranks, ncclUniqueId uniqueId, int rank,
                                    ncclConfig_t *config) {
  const Call call(__func__);
  requireNoGroup();
  call->requireMayBlock();
  checkConfig(config);
  UniqueId id;
  std::memcpy(static_cast<void *>(&id), &uniqueId, sizeof id);
  Board::own().gpu = call->device;

  auto communicator = std::make_shared<Communicator>();
  communicator->id = keyOf({id.root, id.roster});
  communicator->rank = rank;
  communicator->boards = findPeers(*call, id, rank, ranks);
  std::vector<std::int64_t> places =
      meet(*call, *communicator, join({"ncclCommInitRank for ", ranks, " ranks"}), placeOf(*call));
  std::sort(places.begin(), places.end());
  if (std::adjacent_find(places.begin(), places.end()) != places.end())
    return failWith(ncclInvalidUsage, "Duplicate GPU detected: two ranks are on one simulated GPU");
  call->handles.add(handle, communicator);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t *handle, int ranks, ncclUniqueId id, int rank) {
  return ncclCommInitRankConfig(handle, ranks, id, rank, nullptr);
}

ncclResult_t ncclCommSplit(ncclComm_t parentHandle, int color, int key, ncclComm_t *handle,
                           ncclConfig_t *config) {
  const Call call(__func__);
  requireNoGroup();
  call->requireMayBlock();
  checkConfig(config);
  require(color >= NCCL_SPLIT_NOCOLOR, "arguments", {"the color is negative"});
  auto &parent = call->handles.get<Communicator>(parentHandle);
  const std::vector<std::int64_t> colors = meet(*call, parent, __func__, color);
  const std::vector<std::int64_t> keys = meet(*call, parent, __func__, key);
  *handle = nullptr;
  if (color == NCCL_SPLIT_NOCOLOR)
    return ncclSuccess;

  std::multimap<std::int64_t, int> members;
  for (int rank = 0; rank < parent.size(); ++rank)
    if (colors[rank] == color)
      members.emplace(keys[rank], rank);
  auto child = std::make_shared<Communicator>();
  const std::uint64_t meetings = parent.counts[{static_cast<int>(Channel::Meeting), -1, -1}];
  child->id = keyOf({parent.id, meetings, static_cast<std::uint64_t>(color)});
  for (const auto &[order, rank] : members) {
    if (rank == parent.rank)
      child->rank = child->size();
    child->boards.push_back(parent.boards[rank]);
  }
  call->handles.add(handle, child);
  return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t handle) {
  const Call call(__func__);
  finalize(*call, call->handles.get<Communicator>(handle));
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t handle) {
  const Call call(__func__);
  auto &communicator = call->handles.get<Communicator>(handle);
  finalize(*call, communicator);
  requireNoGraph(*call, communicator);
  call->handles.remove<Communicator>(handle);
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t handle) {
  const Call call(__func__);
  auto &communicator = call->handles.get<Communicator>(handle);
  communicator.isAborted = true;
  if (call->scheduler.advance(call->scheduler.communication()))
    requireNoGraph(*call, communicator);
  call->handles.remove<Communicator>(handle);
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t handle, ncclResult_t *error) {
  *error = Call(__func__, Call::Needs::Nothing)->handles.get<Communicator>(handle).asyncError;
  return ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm_t handle, int *count) {
  *count = Call(__func__, Call::Needs::Nothing)->handles.get<Communicator>(handle).size();
  return ncclSuccess;
}

ncclResult_t ncclCommUserRank(ncclComm_t handle, int *rank) {
  *rank = Call(__func__, Call::Needs::Nothing)->handles.get<Communicator>(handle).rank;
  return ncclSuccess;
}
