// Each process shows its messages on a board in shared memory, where its peers read them. A board
// is a file with no name, so nothing is left behind.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace dtc::standin::nccl {

/// A process and the descriptor of its board.
using BoardId = std::uint64_t;

struct Post {
  /// Set last. 0 while there is no post.
  std::atomic<std::uint64_t> key;
  std::atomic<int> unread;
  std::uint64_t offset;
  std::uint64_t bytes;
  /// What both sides must agree on.
  std::array<char, 112> signature;
};

/// Holds one exchange at a time.
struct Desk {
  /// Odd during an exchange.
  std::atomic<std::uint64_t> generation;
  /// A peer that must end its present exchange before this one can end: its board and generation.
  std::atomic<std::uint64_t> blockedOn;
  std::array<char, 256> description;
  std::atomic<std::uint32_t> count;
  std::array<Post, 1 << 16> posts;
  std::array<std::byte, std::size_t{1} << 30> payload;
};

/// The host's blocking calls and the device's operations go on side by side.
enum Side : std::uint8_t { Host, Device };

struct Board {
  /// Where the ranks that share a unique id find each other.
  using Roster = std::array<std::atomic<BoardId>, 64>;

  static Board &own();
  /// Null if the process has ended.
  static Board *open(BoardId id);
  static std::vector<const Board *> opened();

  BoardId id;
  int gpu;
  std::array<Roster, 256> rosters;
  std::array<Desk, 2> desks;
};

} // namespace dtc::standin::nccl
