// Open MPI links UCX, whose constructor patches libc and waits 50 ms after each of eight patches,
// in every process, even for `--help`. Only an environment variable stops it, and libc forgets
// changes to the environment made before the constructors run. So the process starts itself again.
//
// dtc's own ranks never use UCX. Those of a user's launcher may, and are left alone.
#include <linux/limits.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <string_view>

namespace {

constexpr std::size_t kMaxVariables = 4096;

/// The C++ runtime is not ready yet, so this allocates nothing. If it fails, only time is lost.
void restartWithoutUcxHooks(char **argv, char **environment) {
  std::array<const char *, kMaxVariables + 2> variables = {"UCX_MEM_MMAP_HOOK_MODE=none"};
  for (std::size_t i = 0; environment[i] != nullptr; ++i) {
    const std::string_view variable = environment[i];
    constexpr auto kReasonsToStay = std::to_array<std::string_view>(
        {"UCX_MEM_MMAP_HOOK_MODE=", "PMIX_RANK=", "PMI_RANK=", "SLURM_STEP_ID="});
    if (i == kMaxVariables || std::ranges::any_of(kReasonsToStay, [&](std::string_view prefix) {
          return variable.starts_with(prefix);
        }))
      return;
    variables[i + 1] = environment[i];
  }
  std::array<char, PATH_MAX> self = {};
  if (::readlink("/proc/self/exe", self.data(), self.size() - 1) > 0)
    ::execve(self.data(), argv, const_cast<char **>(variables.data()));
}

struct sigaction inheritedHangUp;

void beforeConstructors(int argc, char **argv, char **environment) {
  restartWithoutUcxHooks(argv, environment);
  ::sigaction(SIGHUP, nullptr, &inheritedHangUp);
}

[[gnu::used, gnu::section(".preinit_array")]] const auto kBeforeConstructors = &beforeConstructors;

/// UCX also takes SIGHUP, for its log, which undoes nohup. Libraries' constructors run before this.
[[gnu::constructor]] void restoreHangUp() { ::sigaction(SIGHUP, &inheritedHangUp, nullptr); }

} // namespace
