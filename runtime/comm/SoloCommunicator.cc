#include "runtime/comm/Communicator.h"

#include "dtc/Error.h"

#include <thread>

namespace dtc::runtime {
namespace {

class SoloCommunicator final : public Communicator {
public:
  int rank() const override { return 0; }
  int size() const override { return 1; }

  void barrier() override {}
  void broadcast(std::vector<std::byte> &bytes, int root) override {}
  std::vector<std::vector<std::byte>> gather(std::span<const std::byte> bytes) override {
    return {{bytes.begin(), bytes.end()}};
  }
  std::vector<std::byte> allGather(std::span<const std::byte> bytes) override {
    return {bytes.begin(), bytes.end()};
  }

  void startAllReduce(const Group &group, const Summands &values, Reduction reduction, int ticket,
                      std::optional<std::size_t> nonzeros) override {}
  void startAllGather(const Group &group, std::span<const Segment> segments, int ticket) override {
    for (const Segment &segment : segments)
      placePiece(segment, 0, 1);
  }
  void startReduceScatter(const Group &group, std::span<const Segment> segments, DType type,
                          int ticket) override {
    for (const Segment &segment : segments)
      takePiece(segment, 0, 1);
  }
  void startExchange(std::span<const Message> messages, int ticket) override {
    if (!messages.empty())
      throw Error("a job of one rank has no other to talk to");
  }

  void progress() override {}
  void wait(int ticket) override {}
  void waitUntil(std::string_view operation, const std::function<bool()> &isDone) override {
    while (!isDone())
      std::this_thread::yield();
  }
  std::chrono::duration<double> timeout() const override { return kDefaultTimeout; }
  bool isIdle() const override { return true; }
  std::uint64_t bytesSent() const override { return 0; }

  void fail(std::string_view cause) override {}
  bool hasFailed() const override { return false; }
};

} // namespace

std::unique_ptr<Communicator> createSoloCommunicator() {
  return std::make_unique<SoloCommunicator>();
}

} // namespace dtc::runtime
