#include "runtime/comm/Communicator.h"
#include "runtime/comm/Mpi.h"
#include "runtime/comm/OrderedAllReduce.h"
#include "runtime/comm/SparseAllReduce.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

namespace dtc::runtime {
namespace {

using namespace std::chrono_literals;

bool isFinalized() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  return finalized != 0;
}

void initializeMpi() {
  if (isFinalized())
    throw Error("cannot join the other ranks: this process has already finalized MPI");
  int initialized = 0;
  MPI_Initialized(&initialized);
  if (initialized != 0)
    return;
  int provided = 0;
  checkMpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided));
  std::atexit([] {
    if (!isFinalized())
      MPI_Finalize();
  });
}

/// A copy of the world, so that dtc's messages never meet those of a program that embeds it.
MPI_Comm joinWorld() {
  initializeMpi();
  MPI_Comm world = MPI_COMM_NULL;
  checkMpi(MPI_Comm_dup(MPI_COMM_WORLD, &world));
  checkMpi(MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN));
  return world;
}

int ask(int (*query)(MPI_Comm, int *), MPI_Comm world) {
  int answer = 0;
  checkMpi(query(world, &answer));
  return answer;
}

class MpiCommunicator final : public Communicator {
public:
  MpiCommunicator() = default;
  MpiCommunicator(const MpiCommunicator &) = delete;
  MpiCommunicator &operator=(const MpiCommunicator &) = delete;
  ~MpiCommunicator() override {
    if (!isFinalized())
      MPI_Comm_free(&world);
  }

  int rank() const override { return ownRank; }
  int size() const override { return ranks; }

  void barrier() override {
    complete([&](MPI_Request *request) { return MPI_Ibarrier(world, request); });
  }

  void broadcast(std::vector<std::byte> &bytes, int root) override {
    std::uint64_t length = bytes.size();
    const auto spread = [&](void *data, int count, MPI_Request *request) {
      return MPI_Ibcast(data, count, MPI_BYTE, root, world, request);
    };
    transfer(std::span(&length, 1), spread);
    bytes.resize(length);
    transfer(std::span(bytes), spread);
  }

  std::vector<std::vector<std::byte>> gather(std::span<const std::byte> bytes) override {
    if (ownRank != 0) {
      sendToRoot(bytes);
      return {};
    }
    std::vector<std::vector<std::byte>> all = {{bytes.begin(), bytes.end()}};
    for (int sender = 1; sender < ranks; ++sender)
      all.push_back(receiveFrom(sender));
    return all;
  }

  void send(int to, std::span<const std::byte> bytes) override {
    transfer(bytes, [&](const void *data, int count, MPI_Request *request) {
      return MPI_Isend(data, count, MPI_BYTE, to, kGatherTag, world, request);
    });
  }

  void receive(int from, std::span<std::byte> bytes) override {
    transfer(bytes, [&](void *data, int count, MPI_Request *request) {
      return MPI_Irecv(data, count, MPI_BYTE, from, kGatherTag, world, request);
    });
  }

  void startAllReduce(const Summands &values, int ticket,
                      std::optional<std::size_t> nonzeros) override {
    const std::uint64_t denseBytes = dense.bytesSent(values);
    if (nonzeros && *nonzeros < values.count && sparse.bytesSent(values, *nonzeros) < denseBytes) {
      sparse.start(values, *nonzeros, ticket);
      sent += sparse.bytesSent(values, *nonzeros);
    } else {
      dense.start(values, ticket);
      sent += denseBytes;
    }
  }
  void progress() override { advance(); }
  void wait(int ticket) override {
    pollUntil([&] { return dense.isDone(ticket) && sparse.isDone(ticket); });
  }
  void waitForAll() override {
    pollUntil([&] { return dense.isIdle() && sparse.isIdle(); });
  }
  std::uint64_t bytesSent() const override { return sent; }

  [[noreturn]] void abort(int exitStatus) override {
    std::fflush(nullptr);
    MPI_Abort(world, exitStatus);
    std::_Exit(exitStatus);
  }

private:
  bool advance() {
    const bool moved = dense.advance();
    return sparse.advance() || moved;
  }

  /// Every wait for another rank goes through here. It always offers the core to others, since the
  /// awaited rank may need it, and naps once nothing has moved for a while.
  template <typename Condition>
  void pollUntil(Condition isDone) {
    using Clock = std::chrono::steady_clock;
    Clock::time_point lastMoved = Clock::now();
    while (!isDone()) {
      if (advance())
        lastMoved = Clock::now();
      else if (Clock::now() - lastMoved < 5ms)
        std::this_thread::yield();
      else
        std::this_thread::sleep_for(50us);
    }
  }

  /// Makes one non-blocking call and waits for it.
  template <typename Call>
  void complete(Call call) {
    MPI_Request request = MPI_REQUEST_NULL;
    checkMpi(call(&request));
    pollUntil([&] { return areComplete({&request, 1}); });
  }

  /// Completes `call(data, byteCount, request)` for each message-sized piece of `elements`.
  template <typename Element, typename Call>
  void transfer(std::span<Element> elements, Call call) {
    while (!elements.empty()) {
      const auto piece =
          elements.first(std::min(elements.size(), kMaxMessageBytes / sizeof(Element)));
      complete([&](MPI_Request *request) {
        return call(piece.data(), static_cast<int>(piece.size_bytes()), request);
      });
      elements = elements.subspan(piece.size());
    }
  }

  void sendToRoot(std::span<const std::byte> bytes) {
    const std::uint64_t length = bytes.size();
    send(0, std::as_bytes(std::span(&length, 1)));
    send(0, bytes);
  }

  std::vector<std::byte> receiveFrom(int sender) {
    std::uint64_t length = 0;
    receive(sender, std::as_writable_bytes(std::span(&length, 1)));
    std::vector<std::byte> bytes(length);
    receive(sender, bytes);
    return bytes;
  }

  MPI_Comm world = joinWorld();
  int ownRank = ask(MPI_Comm_rank, world);
  int ranks = ask(MPI_Comm_size, world);
  OrderedAllReduce dense{world, ownRank, ranks};
  SparseAllReduce sparse{world, ownRank, ranks};
  std::uint64_t sent = 0;
};

} // namespace

std::unique_ptr<Communicator> createMpiCommunicator() {
  return std::make_unique<MpiCommunicator>();
}

} // namespace dtc::runtime
