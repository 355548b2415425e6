#pragma once

#include "runtime/cuda/Streams.h"

#include <span>

namespace dtc::runtime::gpu {

/// Copies between ordinary host memory and the GPU, through a pinned buffer and on the copy stream.
class Staging {
public:
  Staging(Context &context, Streams &streams);

  /// Later commands wait for the copy, but it may overtake earlier ones. The host waits only if
  /// the buffer is full.
  void upload(Address to, std::span<const std::byte> bytes);
  /// Follows all earlier commands, and drains.
  void download(Address from, std::span<std::byte> bytes);

private:
  /// The next part of the buffer that no copy uses. It may be shorter than `bytes`.
  std::span<std::byte> take(std::size_t bytes);

  Streams &streams;
  std::span<std::byte> buffer;
  std::size_t used = 0;
};

} // namespace dtc::runtime::gpu
