#include "tools/common/StopSignals.h"

#include "tools/common/Ranks.h"

#include <unistd.h>

#include <atomic>
#include <string_view>

namespace dtc::cli {
namespace {

std::atomic<bool> hasCome = false;

void maskStopSignals(int how) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : kStopSignals)
    sigaddset(&signals, signal);
  ::pthread_sigmask(how, &signals, nullptr);
}

void handleStopSignals(void (*handler)(int)) {
  for (const int signal : kStopSignals) {
    struct sigaction action{};
    if (::sigaction(signal, nullptr, &action) != 0 || action.sa_handler == SIG_IGN)
      continue;
    action.sa_handler = handler;
    action.sa_flags = static_cast<int>(signal == SIGINT ? SA_RESTART | SA_RESETHAND : SA_RESTART);
    ::sigaction(signal, &action, nullptr);
  }
  maskStopSignals(SIG_UNBLOCK);
}

} // namespace

void exitOnStopSignals() {
  handleStopSignals([](int) {
    constexpr std::string_view kMessage = "stopped early, with nothing new to save\n";
    [[maybe_unused]] const ssize_t written =
        ::write(STDERR_FILENO, kMessage.data(), kMessage.size());
    ::_exit(kStoppedEarly);
  });
}

void holdStopSignals() { maskStopSignals(SIG_BLOCK); }

void noteStopSignals() {
  handleStopSignals([](int) { hasCome = true; });
}

bool hasStopSignalCome() { return hasCome; }

} // namespace dtc::cli
