#include "runtime/cuda/Watchdog.h"

#include <unistd.h>

#include <format>
#include <utility>

namespace dtc::runtime::gpu {

Watchdog::~Watchdog() {
  if (!thread.joinable())
    return;
  {
    const std::scoped_lock lock(mutex);
    isEnding = true;
  }
  ending.notify_one();
  thread.join();
}

void Watchdog::arm(Seconds newLimit, const std::string &operation) {
  const std::scoped_lock lock(mutex);
  limit = newLimit;
  awaited = operation;
  if (!thread.joinable())
    thread = std::thread(&Watchdog::patrol, this);
}

void Watchdog::disarm() {
  const std::scoped_lock lock(mutex);
  awaited.clear();
}

void Watchdog::patrol() {
  // It counts rounds and reads no clock, so the time for which a job is suspended does not count.
  constexpr std::chrono::milliseconds kRound{100};
  Seconds blocked{0};
  std::uint64_t seen = 0;
  std::unique_lock lock(mutex);
  while (!ending.wait_for(lock, kRound, [&] { return isEnding; })) {
    const std::uint64_t before = std::exchange(seen, edges.load());
    if (awaited.empty() || seen != before || seen % 2 == 0) {
      blocked = {};
      continue;
    }
    blocked += kRound;
    if (blocked < limit)
      continue;
    const std::string line =
        std::format("error: rank {}: timed out after {} s, while this rank was blocked in {}\n",
                    rank, limit.count(), awaited);
    [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, line.data(), line.size());
    ::_exit(1);
  }
}

} // namespace dtc::runtime::gpu
