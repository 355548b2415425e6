#pragma once

#include "test/cuda/standins/nccl/Exchange.h"

#pragma GCC visibility push(default)
#include <nccl.h>
#pragma GCC visibility pop

#include <set>

namespace dtc::standin::nccl {

/// Messages on one channel match in order.
enum class Channel : std::uint8_t { Meeting, Connection, Collective, Transfer };

struct Communicator {
  static constexpr std::string_view kName = "communicator";

  int size() const { return static_cast<int>(boards.size()); }

  /// Posts `bytes` for all ranks and asks for theirs. Returns the number of rank 0's.
  std::size_t share(Exchange &exchange, Channel channel, const std::string &signature,
                    std::span<const std::byte> bytes);
  /// Pairs a send with a receive. Both post, so that they can be compared.
  std::size_t pair(Exchange &exchange, Channel channel, bool sends, int peer,
                   const std::string &signature, std::span<const std::byte> bytes);

  /// The same on all its ranks.
  std::uint64_t id = 0;
  int rank = 0;
  std::vector<Board *> boards;

  /// Whether it sends, and the peer, or -1 for collectives.
  std::set<std::pair<bool, int>> connected;
  /// The messages so far, by channel, direction and peer.
  std::map<std::array<int, 3>, std::uint64_t> counts;
  /// Each captured operation holds a copy.
  std::shared_ptr<int> graphToken = std::make_shared<int>();
  ncclResult_t asyncError = ncclSuccess;
  bool isFinalized = false;
  bool isAborted = false;
};

/// Sets what ncclGetLastError says, and returns `result`.
ncclResult_t failWith(ncclResult_t result, const char *message);
void requireNoGroup();

} // namespace dtc::standin::nccl
