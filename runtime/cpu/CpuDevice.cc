#include "runtime/cpu/CpuDevice.h"

#include "dtc/Error.h"
#include "runtime/comm/Communicator.h"
#include "runtime/cpu/Commands.h"
#include "runtime/cpu/Transport.h"

#include <algorithm>

namespace dtc::runtime {
namespace {

Pages loadCode(const format::CodeT *code) {
  if (code == nullptr)
    return {};
  for (const std::string &feature : code->features)
    if (!hostHasFeature(feature))
      throw InputError("the program was compiled for a CPU with " + feature +
                       ", which this one lacks; recompile it on this machine");
  return Pages::executable(code->image);
}

class CpuDevice final : public Device {
public:
  CpuDevice(const format::StageT &stage, const format::Mesh &mesh, Communicator &communicator,
            int threads, const CpuChoices &choices)
      : communicator(communicator),
        host{Pages(stage.arena_bytes, "the program's state and activations"),
             loadCode(stage.code.get()), choices, Team(threads), OneDnn(threads)},
        transport(communicator, mesh, host.arena) {}

  std::string description() const override { return "cpu"; }

  void upload(std::uint64_t offset, std::span<const std::byte> bytes) override {
    std::ranges::copy(bytes, host.arena.at<std::byte>(offset));
  }
  void download(std::uint64_t offset, std::span<std::byte> bytes) override {
    std::copy_n(host.arena.at<std::byte>(offset), bytes.size(), bytes.data());
  }
  void zero(std::uint64_t offset, std::uint64_t bytes) override {
    std::fill_n(host.arena.at<std::byte>(offset), bytes, std::byte{0});
  }

  void run(const format::SweepT &sweep, const format::Slot &slot) override {
    sweeps.run(host, sweep, slot);
  }
  void run(const format::MatmulT &matmul, const format::Slot &slot) override {
    runMatmul(host, matmul, slot);
  }
  void run(const format::AttentionT &attention, const format::Slot &slot) override {
    runAttention(host, attention, slot);
  }
  void run(const format::AttentionGradientT &gradient, const format::Slot &slot) override {
    runAttentionGradient(host, gradient, slot);
  }
  void run(const format::ConvolutionT &convolution, const format::Slot &slot) override {
    runConvolution(host, convolution, slot);
  }
  void run(const format::PoolT &pool, const format::Slot &slot) override {
    runPool(host, pool, slot);
  }
  void run(const format::ScatterAddT &scatter, const format::Slot &slot) override {
    runScatterAdd(host, scatter, slot);
  }
  void run(const format::TopKT &topK, const format::Slot &slot) override {
    selections.run(host, topK);
  }
  void run(const format::TapeCopyT &copy, const format::Slot &slot) override {
    runTapeCopy(host, copy, slot);
  }

  void start(const format::AllReduceT &allReduce, const format::Slot &slot) override {
    transport.start(allReduce, slot);
    communicator.progress();
  }
  void start(const format::CollectiveT &collective, const format::Slot &slot) override {
    transport.start(collective, slot);
    communicator.progress();
  }
  void start(const format::ExchangeT &exchange, std::span<const format::Slot> slots) override {
    transport.start(exchange, slots);
    communicator.progress();
  }
  void wait(int ticket) override { communicator.wait(ticket); }
  /// No thread stands by for communication.
  void progress() override { communicator.progress(); }
  std::uint64_t bytesSent() const override { return communicator.bytesSent(); }

private:
  Communicator &communicator;
  Host host;
  Transport transport;
  SweepRunner sweeps;
  TopKRunner selections;
};

} // namespace

std::unique_ptr<Device> createCpuDevice(const format::StageT &stage, const format::Mesh &mesh,
                                        Communicator &communicator, int threads,
                                        const CpuChoices &choices) {
  return std::make_unique<CpuDevice>(stage, mesh, communicator, threads, choices);
}

} // namespace dtc::runtime
