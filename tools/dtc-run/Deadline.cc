#include "tools/dtc-run/Deadline.h"

#include "tools/common/Ranks.h"

#include <unistd.h>

#include <array>
#include <cmath>
#include <csignal>
#include <format>

namespace dtc::cli {
namespace {

/// It has no destructor, since the deadline may pass while the process exits.
std::array<char, 256> line;
std::size_t lineLength = 0;

void onAlarm(int) {
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, line.data(), lineLength);
  ::_exit(kFailed);
}

} // namespace

void setDeadline(std::chrono::duration<double> limit, const std::string &message) {
  lineLength = std::format_to_n(line.data(), line.size(), "error: {}\n", message).out - line.data();
  std::signal(SIGALRM, onAlarm);
  ::alarm(static_cast<unsigned>(std::ceil(limit.count())));
}

void clearDeadline() { ::alarm(0); }

} // namespace dtc::cli
