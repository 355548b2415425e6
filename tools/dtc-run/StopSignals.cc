#include "tools/dtc-run/StopSignals.h"

#include <atomic>

namespace dtc::cli {
namespace {

std::atomic<bool> hasCome = false;

} // namespace

void noteStopSignals() {
  for (const int signal : kStopSignals) {
    struct sigaction action{};
    if (::sigaction(signal, nullptr, &action) != 0 || action.sa_handler == SIG_IGN)
      continue;
    action.sa_handler = [](int) { hasCome = true; };
    action.sa_flags = static_cast<int>(signal == SIGINT ? SA_RESTART | SA_RESETHAND : SA_RESTART);
    ::sigaction(signal, &action, nullptr);
  }
}

bool hasStopSignalCome() { return hasCome; }

} // namespace dtc::cli
