#pragma once

#include "test/cuda/standins/core/Context.h"
#include "test/cuda/standins/nccl/Board.h"

#include <ctime>
#include <span>

namespace dtc::standin::nccl {

/// Aborts, with what each known rank is doing, once a wait has lasted too long.
class Patience {
public:
  void check() const;

private:
  std::time_t start = std::time(nullptr);
};

/// A set of messages that advance together. It ends when this process has read all that it wants,
/// and its peers have read all that it posted: nothing is buffered. So where every exchange ends,
/// all of them fit one global order.
class Exchange {
public:
  Exchange(Side side, const std::string &description);
  Exchange(const Exchange &) = delete;
  ~Exchange();

  void post(std::uint64_t key, const std::string &signature, std::span<const std::byte> bytes,
            int readers);
  /// Asks for a post of `peer`, and returns its number.
  std::size_t want(Board &peer, std::uint64_t key, const std::string &signature);

  /// Does what it can, and says whether it has ended. Aborts on a mismatch or a deadlock.
  bool poll();
  /// Blocks the host until it has ended.
  void finish(Context &context);
  const std::vector<std::byte> &received(std::size_t number) const { return wants[number].bytes; }

private:
  struct Want {
    Board *peer = nullptr;
    std::uint64_t key = 0;
    std::string signature;
    bool isMet = false;
    std::vector<std::byte> bytes{};
  };

  bool tryToMeet(Want &want) const;
  void checkForDeadlock() const;

  Side side;
  Desk &desk;
  std::uint64_t payloadUsed = 0;
  std::vector<Want> wants;
  Patience patience;
};

} // namespace dtc::standin::nccl
