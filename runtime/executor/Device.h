// What the executor asks of the hardware.
#pragma once

#include "runtime/format/KernelAbi.h"
#include "runtime/format/Program_generated.h"

#include <cstddef>
#include <cstdint>
#include <span>

namespace dtc::runtime {

/// Owns one program's arena, which starts as zeros, and its code. Calls take effect in the order
/// made, though a device may finish them later. Offsets have been checked by the caller.
class Device {
public:
  virtual ~Device() = default;

  /// `bytes` may be reused as soon as this returns.
  virtual void upload(std::uint64_t offset, std::span<const std::byte> bytes) = 0;
  /// Returns once the bytes have arrived.
  virtual void download(std::uint64_t offset, std::span<std::byte> bytes) = 0;
  virtual void zero(std::uint64_t offset, std::uint64_t bytes) = 0;

  virtual void run(const format::SweepT &sweep, const format::Slot &slot) = 0;
  virtual void run(const format::MatmulT &matmul, const format::Slot &slot) = 0;
  virtual void run(const format::AttentionT &attention, const format::Slot &slot) = 0;
  virtual void run(const format::AttentionGradientT &gradient, const format::Slot &slot) = 0;
  virtual void run(const format::ScatterAddT &scatter, const format::Slot &slot) = 0;
  virtual void run(const format::TopKT &topK, const format::Slot &slot) = 0;
  /// Throws Error if the index is out of range.
  virtual void run(const format::TapeCopyT &copy, const format::Slot &slot) = 0;

  /// Throws Error if more values are not zero than `nonzeros` allows.
  virtual void start(const format::AllReduceT &allReduce, const format::Slot &slot) = 0;
  virtual void start(const format::CollectiveT &collective, const format::Slot &slot) = 0;
  /// `slots` are all of this rank's.
  virtual void start(const format::ExchangeT &exchange, std::span<const format::Slot> slots) = 0;
  /// Does nothing if nothing was started with this ticket.
  virtual void wait(int ticket) = 0;
};

} // namespace dtc::runtime
