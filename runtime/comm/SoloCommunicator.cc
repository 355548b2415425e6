#include "runtime/comm/Communicator.h"

#include <cstdio>
#include <cstdlib>

namespace dtc::runtime {
namespace {

class SoloCommunicator final : public Communicator {
public:
  int rank() const override { return 0; }
  int size() const override { return 1; }

  void barrier() override {}
  void broadcast(std::vector<std::byte> &bytes) override {}
  std::vector<std::vector<std::byte>> gather(std::span<const std::byte> bytes) override {
    return {{bytes.begin(), bytes.end()}};
  }

  void startAllReduce(const Summands &values, int ticket,
                      std::optional<std::size_t> nonzeros) override {}
  void progress() override {}
  void wait(int ticket) override {}
  void waitForAll() override {}
  std::uint64_t bytesSent() const override { return 0; }

  [[noreturn]] void abort(int exitStatus) override {
    std::fflush(nullptr);
    std::_Exit(exitStatus);
  }
};

} // namespace

std::unique_ptr<Communicator> createSoloCommunicator() {
  return std::make_unique<SoloCommunicator>();
}

} // namespace dtc::runtime
