// What the executor asks of the hardware.
#pragma once

#include "runtime/executor/Stopwatch.h"
#include "runtime/format/KernelAbi.h"
#include "runtime/format/Program_generated.h"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

namespace dtc::runtime {

/// Owns one program's arena, which starts as zeros, and its code. Calls take effect in the order
/// made, though a device may finish them later, and then reports a failure in a later call. Offsets
/// have been checked by the caller.
class Device {
public:
  virtual ~Device() = default;

  /// For people: "cpu", or "cuda (NVIDIA H100, NCCL)".
  virtual std::string description() const = 0;

  /// `bytes` may be reused as soon as this returns.
  virtual void upload(std::uint64_t offset, std::span<const std::byte> bytes) = 0;
  /// Returns once the bytes have arrived.
  virtual void download(std::uint64_t offset, std::span<std::byte> bytes) = 0;
  virtual void zero(std::uint64_t offset, std::uint64_t bytes) = 0;

  /// The sweep is one of the program's.
  virtual void run(const format::SweepT &sweep, const format::Slot &slot) = 0;
  virtual void run(const format::MatmulT &matmul, const format::Slot &slot) = 0;
  virtual void run(const format::AttentionT &attention, const format::Slot &slot) = 0;
  virtual void run(const format::AttentionGradientT &gradient, const format::Slot &slot) = 0;
  virtual void run(const format::ConvolutionT &convolution, const format::Slot &slot) = 0;
  virtual void run(const format::PoolT &pool, const format::Slot &slot) = 0;
  virtual void run(const format::ScatterAddT &scatter, const format::Slot &slot) = 0;
  virtual void run(const format::TopKT &topK, const format::Slot &slot) = 0;
  /// Throws Error if the index is out of range.
  virtual void run(const format::TapeCopyT &copy, const format::Slot &slot) = 0;

  /// A device that sends only the values that are not zero throws Error if there are more of them
  /// than `nonzeros` allows.
  virtual void start(const format::AllReduceT &allReduce, const format::Slot &slot) = 0;
  virtual void start(const format::CollectiveT &collective, const format::Slot &slot) = 0;
  /// `slots` are all of this rank's.
  virtual void start(const format::ExchangeT &exchange, std::span<const format::Slot> slots) = 0;
  /// Does nothing if nothing was started with this ticket.
  virtual void wait(int ticket) = 0;
  /// Moves along what was started, on a device where that takes its caller's time. It is called
  /// after each command that computes.
  virtual void progress() {}
  /// The payload of all that was started so far.
  virtual std::uint64_t bytesSent() const = 0;

  /// Calls `issue`, or replays the calls that it made when `key` was last given. They must be the
  /// same each time, and neither upload nor download. All ranks repeat in the same steps.
  virtual void repeat(const void *key, const std::function<void()> &issue) { issue(); }

  /// It must not outlive the device, nor mark within `repeat`.
  virtual std::unique_ptr<Stopwatch> createStopwatch() { return std::make_unique<HostStopwatch>(); }
};

} // namespace dtc::runtime
