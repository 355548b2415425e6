#include "runtime/cuda/Staging.h"

#include <algorithm>

namespace dtc::runtime::gpu {
namespace {

constexpr std::size_t kBufferBytes = std::size_t{64} << 20;
/// The host fills one part while the one before is on its way.
constexpr std::size_t kPartBytes = std::size_t{4} << 20;
constexpr std::size_t kAlignment = 256;

} // namespace

Staging::Staging(Context &context, Streams &streams)
    : streams(streams),
      buffer(context.allocatePinned(kBufferBytes, "copies to and from the GPU"), kBufferBytes) {}

std::span<std::byte> Staging::take(std::size_t bytes) {
  if (used == buffer.size()) {
    streams.drain();
    used = 0;
  }
  const auto part = buffer.subspan(used, std::min({bytes, kPartBytes, buffer.size() - used}));
  used += (part.size() + kAlignment - 1) / kAlignment * kAlignment;
  return part;
}

void Staging::upload(Address to, std::span<const std::byte> bytes) {
  for (std::size_t done = 0; done < bytes.size();) {
    const std::span<std::byte> part = take(bytes.size() - done);
    std::ranges::copy(bytes.subspan(done, part.size()), part.begin());
    DTC_CUDA(cuMemcpyAsync, to + done, addressOf(part.data()), part.size(), streams.copy);
    done += part.size();
  }
  streams.order(streams.copy, streams.compute);
}

void Staging::download(Address from, std::span<std::byte> bytes) {
  streams.order(streams.compute, streams.copy);
  for (std::size_t done = 0; done < bytes.size();) {
    const std::span<std::byte> part = take(bytes.size() - done);
    DTC_CUDA(cuMemcpyAsync, addressOf(part.data()), from + done, part.size(), streams.copy);
    streams.drain();
    used = 0;
    std::ranges::copy(part, bytes.subspan(done).begin());
    done += part.size();
  }
}

} // namespace dtc::runtime::gpu
