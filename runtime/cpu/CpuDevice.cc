#include "runtime/cpu/CpuDevice.h"

#include "dtc/Error.h"
#include "runtime/comm/Communicator.h"
#include "runtime/cpu/Commands.h"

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
  CpuDevice(const format::ProgramT &program, Communicator &communicator, int threads,
            InstructionSet instructions)
      : communicator(communicator),
        host{Pages(program.arena_bytes, "the program's state and activations"),
             loadCode(program.code.get()), instructions, Team(threads), OneDnn(threads)} {}

  void upload(std::uint64_t offset, std::span<const std::byte> bytes) override {
    std::ranges::copy(bytes, host.arena.at<std::byte>(offset));
  }
  void download(std::uint64_t offset, std::span<std::byte> bytes) override {
    std::copy_n(host.arena.at<std::byte>(offset), bytes.size(), bytes.data());
  }
  void zero(std::uint64_t offset, std::uint64_t bytes) override {
    std::fill_n(host.arena.at<std::byte>(offset), bytes, std::byte{0});
  }

  // No thread stands by for communication, so it moves along between commands.
  void run(const format::SweepT &sweep, const format::Slot &slot) override {
    sweeps.run(host, sweep, slot);
    communicator.progress();
  }
  void run(const format::MatmulT &matmul, const format::Slot &slot) override {
    runMatmul(host, matmul, slot);
    communicator.progress();
  }
  void run(const format::AttentionT &attention, const format::Slot &slot) override {
    runAttention(host, attention, slot);
    communicator.progress();
  }
  void run(const format::AttentionGradientT &gradient, const format::Slot &slot) override {
    runAttentionGradient(host, gradient, slot);
    communicator.progress();
  }
  void run(const format::ScatterAddT &scatter, const format::Slot &slot) override {
    runScatterAdd(host, scatter, slot);
    communicator.progress();
  }

  void startAllReduce(const format::AllReduceT &allReduce) override {
    communicator.startAllReduce(
        {host.arena.at<float>(allReduce.offset), static_cast<std::size_t>(allReduce.count)},
        allReduce.ticket);
    communicator.progress();
  }
  void wait(int ticket) override { communicator.wait(ticket); }

private:
  Communicator &communicator;
  Host host;
  SweepRunner sweeps;
};

} // namespace

std::unique_ptr<Device> createCpuDevice(const format::ProgramT &program, Communicator &communicator,
                                        int threads, InstructionSet instructions) {
  return std::make_unique<CpuDevice>(program, communicator, threads, instructions);
}

} // namespace dtc::runtime
