#include "runtime/comm/Channel.h"
#include "runtime/comm/Communicator.h"
#include "runtime/comm/SparseAllReduce.h"
#include "runtime/comm/Waiter.h"
#include "runtime/comm/World.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <utility>

namespace dtc::runtime {
namespace {

int ask(int (*query)(MPI_Comm, int *), MPI_Comm world) {
  int answer = 0;
  checkMpi(query(world, &answer));
  return answer;
}

/// All but a member's own share goes out to be reduced, and its own then goes to every other
/// member. The last one has the largest share of every round.
std::uint64_t denseBytesSent(const Group &group, const Summands &values) {
  const std::uint64_t share = (values.count + group.size() - 1) / group.size();
  return values.width() * (values.count - share + (share * (group.size() - 1)));
}

std::string_view nameOf(Channel::Kind kind) {
  if (kind == Channel::Kind::AllReduce)
    return "an all-reduce";
  return kind == Channel::Kind::AllGather ? "an all-gather" : "a reduce-scatter";
}

/// What a ticket stands for: a task on a channel, or messages that were all posted at once.
struct Operation {
  explicit Operation(MPI_Comm world) : requests(world) {}
  bool isDone() const { return task.isDone && !isPosted; }

  Channel::Task task;
  bool isPosted = false;
  Requests requests;
  /// Set if the messages are those of `sparse`.
  const Group *sparseGroup = nullptr;
  SparseAllReduce sparse;
};

/// All the memory that messages under way may point into.
struct Traffic {
  std::vector<Channel> channels;
  /// By ticket. They keep their buffers for the next step.
  std::deque<Operation> operations;
  std::vector<Operation *> posted;
  /// Of a call that blocks, whose caller's memory may go if it throws.
  std::vector<std::byte> message;
  std::uint64_t length = 0;

  std::span<std::byte> lengthBytes() { return std::as_writable_bytes(std::span(&length, 1)); }
};

class MpiCommunicator final : public Communicator {
public:
  explicit MpiCommunicator(const WaitOptions &options)
      : world(joinWorld(options.timeout)), waiter(*this, world, options) {
    for (int index = 0; index < kChannels; ++index)
      traffic->channels.emplace_back(world, index, ranks);
  }
  MpiCommunicator(const MpiCommunicator &) = delete;
  MpiCommunicator &operator=(const MpiCommunicator &) = delete;
  ~MpiCommunicator() override {
    if (!isIdle())
      abandon(std::move(traffic));
    else if (!isMpiFinalized())
      MPI_Comm_free(&world);
  }

  int rank() const override { return ownRank; }
  int size() const override { return ranks; }

  void barrier() override {
    checkMpi(MPI_Ibarrier(world, blocking.addCollective()));
    complete("a barrier");
  }

  void broadcast(std::vector<std::byte> &bytes, int root) override {
    const auto spread = [&](std::byte *data, int count) {
      checkMpi(MPI_Ibcast(data, count, MPI_BYTE, root, world, blocking.addCollective()));
      complete("a broadcast");
    };
    traffic->length = bytes.size();
    forEachMessage(traffic->lengthBytes(), spread);
    traffic->message = std::move(bytes);
    traffic->message.resize(traffic->length);
    forEachMessage(std::span(traffic->message), spread);
    bytes = std::move(traffic->message);
  }

  std::vector<std::vector<std::byte>> gather(std::span<const std::byte> bytes) override {
    std::vector<std::byte> &message = traffic->message;
    message.assign(bytes.begin(), bytes.end());
    if (ownRank != 0) {
      traffic->length = message.size();
      send(0, traffic->lengthBytes());
      send(0, message);
      return {};
    }
    std::vector<std::vector<std::byte>> all = {message};
    for (int sender = 1; sender < ranks; ++sender) {
      receive(sender, traffic->lengthBytes());
      message.resize(traffic->length);
      receive(sender, message);
      all.push_back(message);
    }
    return all;
  }

  std::vector<std::byte> allGather(std::span<const std::byte> bytes) override {
    std::vector<std::byte> &message = traffic->message;
    message.resize(bytes.size() * ranks);
    std::ranges::copy(bytes, message.data() + (bytes.size() * ownRank));
    checkMpi(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, message.data(),
                            static_cast<int>(bytes.size()), MPI_BYTE, world,
                            blocking.addCollective()));
    complete("an all-gather of all ranks");
    return message;
  }

  void startAllReduce(const Group &group, const Summands &values, Reduction reduction, int ticket,
                      std::optional<std::size_t> nonzeros) override {
    const std::uint64_t denseBytes = denseBytesSent(group, values);
    if (nonzeros && *nonzeros < values.count &&
        SparseAllReduce::bytesSent(group, values, *nonzeros) < denseBytes) {
      Operation &operation = startPosted(ticket, &group);
      operation.sparse.start(group, values, *nonzeros, operation.requests);
      sent += SparseAllReduce::bytesSent(group, values, *nonzeros);
      return;
    }
    const std::span<std::byte> bytes = values.bytes();
    const Segment all = {bytes.data(), bytes.data(), 1, bytes.size()};
    startTask(Channel::Kind::AllReduce, group, {&all, 1}, ticket, values.type, reduction);
    sent += denseBytes;
  }

  void startAllGather(const Group &group, std::span<const Segment> segments, int ticket) override {
    startTask(Channel::Kind::AllGather, group, segments, ticket);
    countPieces(group, segments);
  }

  void startReduceScatter(const Group &group, std::span<const Segment> segments, DType type,
                          int ticket) override {
    startTask(Channel::Kind::ReduceScatter, group, segments, ticket, type);
    countPieces(group, segments);
  }

  void startExchange(std::span<const Message> messages, int ticket) override {
    Requests &requests = startPosted(ticket, nullptr).requests;
    for (const Message &message : messages) {
      if (message.isSend) {
        requests.send(message.peer, kExchangeTag, message.bytes);
        sent += message.bytes.size();
      } else {
        requests.receive(message.peer, kExchangeTag, message.bytes);
      }
    }
  }

  void progress() override { advance(); }

  void wait(int ticket) override {
    const Operation &operation = operationOf(ticket);
    waiter.wait([&] { return operation.isDone(); }, [&] { return advance(); },
                [&] { return describe(operation); });
  }

  void waitUntil(std::string_view operation, const std::function<bool()> &isDone) override {
    waiter.wait(isDone, [&] { return advance(); }, [&] { return Stall{.operation = operation}; });
  }

  std::chrono::duration<double> timeout() const override { return waiter.timeout(); }

  bool isIdle() const override {
    return !waiter.hasFailed() && std::ranges::all_of(traffic->operations, &Operation::isDone);
  }

  std::uint64_t bytesSent() const override { return sent; }

  void fail(std::string_view cause) override { waiter.fail(cause); }
  bool hasFailed() const override { return waiter.hasFailed(); }

private:
  void send(int to, std::span<const std::byte> bytes) {
    blocking.send(to, kGatherTag, bytes);
    complete("a gather");
  }

  void receive(int from, std::span<std::byte> bytes) {
    blocking.receive(from, kGatherTag, bytes);
    complete("a gather");
  }

  Operation &operationOf(int ticket) {
    while (std::cmp_greater_equal(ticket, traffic->operations.size())) {
      traffic->operations.emplace_back(world);
      traffic->posted.reserve(std::bit_ceil(traffic->operations.size()));
    }
    return traffic->operations[ticket];
  }

  void startTask(Channel::Kind kind, const Group &group, std::span<const Segment> segments,
                 int ticket, DType type = DType::Float32, Reduction reduction = Reduction::Sum) {
    Channel::Task &task = operationOf(ticket).task;
    task.kind = kind;
    task.group = &group;
    task.type = type;
    task.reduction = reduction;
    task.segments.assign(segments.begin(), segments.end());
    traffic->channels.at(group.channel).start(task);
  }

  Operation &startPosted(int ticket, const Group *sparseGroup) {
    Operation &operation = operationOf(ticket);
    operation.isPosted = true;
    operation.sparseGroup = sparseGroup;
    traffic->posted.push_back(&operation);
    return operation;
  }

  void countPieces(const Group &group, std::span<const Segment> segments) {
    for (const Segment &segment : segments)
      sent += segment.pieceBytes() * (group.size() - 1);
  }

  /// Everything moves in every wait, since the awaited rank may first need something else of this.
  bool advance() {
    bool hasMoved = false;
    for (Channel &channel : traffic->channels)
      hasMoved |= channel.advance();
    for (Operation *operation : traffic->posted) {
      if (!operation->requests.areComplete())
        continue;
      if (operation->sparseGroup != nullptr)
        operation->sparse.finish();
      operation->isPosted = false;
    }
    return std::erase_if(traffic->posted, std::mem_fn(&Operation::isDone)) > 0 || hasMoved;
  }

  Stall describe(const Operation &operation) const {
    if (operation.isPosted)
      return {operation.sparseGroup != nullptr ? "a sparse all-reduce"
                                               : "an exchange between stages",
              operation.sparseGroup, operation.requests.awaitedRank()};
    const Channel &channel = traffic->channels[operation.task.group->channel];
    const Channel::Task &oldest = *channel.oldestTask();
    return {nameOf(oldest.kind), oldest.group, channel.awaitedRank()};
  }

  void complete(std::string_view name) {
    waiter.wait([&] { return blocking.areComplete(); }, [&] { return advance(); },
                [&] { return Stall{.operation = name, .peer = blocking.awaitedRank()}; });
  }

  MPI_Comm world;
  int ownRank = ask(MPI_Comm_rank, world);
  int ranks = ask(MPI_Comm_size, world);
  Waiter waiter;
  /// Of the call that is waiting for them.
  Requests blocking{world};
  std::unique_ptr<Traffic> traffic = std::make_unique<Traffic>();
  std::uint64_t sent = 0;
};

} // namespace

std::unique_ptr<Communicator> createMpiCommunicator(const WaitOptions &options) {
  return std::make_unique<MpiCommunicator>(options);
}

} // namespace dtc::runtime
