#include "runtime/cuda/Watchdog.h"

#include <catch2/catch_test_macros.hpp>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

namespace dtc::test {
namespace {

using namespace std::chrono_literals;
using runtime::gpu::Watchdog;

/// What a process prints that does `work` with an armed watchdog, and then its exit status.
std::string endingOf(void (*work)(Watchdog &)) {
  std::array<int, 2> ends = {};
  REQUIRE(::pipe(ends.data()) == 0);
  const pid_t child = ::fork();
  if (child == 0) {
    ::dup2(ends[1], STDERR_FILENO);
    Watchdog watchdog(3);
    watchdog.arm(100ms, "an exchange");
    work(watchdog);
    ::_exit(0);
  }
  ::close(ends[1]);
  std::array<char, 256> text = {};
  CHECK(::read(ends[0], text.data(), text.size() - 1) >= 0);
  ::close(ends[0]);
  int status = 0;
  ::waitpid(child, &status, 0);
  return text.data() + std::to_string(WIFEXITED(status) ? WEXITSTATUS(status) : -1);
}

TEST_CASE("the watchdog ends a call that stays blocked, and names what it awaits") {
  CHECK(endingOf([](Watchdog &watchdog) {
          const Watchdog::Call call(watchdog);
          std::this_thread::sleep_for(30s);
        }) ==
        "error: rank 3: timed out after 0.1 s, while this rank was blocked in an exchange\n1");
}

TEST_CASE("the watchdog lets a rank be idle, or busy with its own work") {
  CHECK(endingOf([](Watchdog &watchdog) {
          std::this_thread::sleep_for(400ms);
          watchdog.disarm();
          const Watchdog::Call call(watchdog);
          std::this_thread::sleep_for(400ms);
        }) == "0");
}

} // namespace
} // namespace dtc::test
