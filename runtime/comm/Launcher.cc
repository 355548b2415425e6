// What the process's surroundings say about the job, before MPI has started.
#include "runtime/comm/Communicator.h"

#include <sched.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <string_view>
#include <thread>

namespace dtc::runtime {
namespace {

/// The number that an environment variable starts with.
std::optional<int> numberIn(const char *variable) {
  const char *value = std::getenv(variable);
  const std::string_view text = value != nullptr ? value : "";
  int number = 0;
  if (std::from_chars(text.begin(), text.end(), number).ec != std::errc())
    return std::nullopt;
  return number;
}

/// It is 1 if no variable has one, or if there is no launcher.
int firstCountIn(std::initializer_list<const char *> variables) {
  if (!startedByLauncher())
    return 1;
  for (const char *variable : variables)
    if (const int count = numberIn(variable).value_or(0); count > 0)
      return count;
  return 1;
}

int usableCores() {
  cpu_set_t allowed;
  std::int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : std::thread::hardware_concurrency();
  // A container may see many cores and be given the time of a few.
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0)
    cores = std::min(cores, (quota + period - 1) / period);
  return static_cast<int>(cores);
}

} // namespace

bool startedByLauncher() {
  // SLURM_PROCID would not do: a batch script has it too, with no srun.
  return numberIn("OMPI_COMM_WORLD_SIZE") || numberIn("PMIX_RANK") || numberIn("PMI_RANK") ||
         numberIn("SLURM_STEP_NUM_TASKS") > 1;
}

int launchedRankCount() {
  return firstCountIn({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"});
}

int localRankCount() {
  return firstCountIn({"OMPI_COMM_WORLD_LOCAL_SIZE", "SLURM_STEP_TASKS_PER_NODE"});
}

int localRank() {
  if (!startedByLauncher())
    return 0;
  for (const char *variable : {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"})
    if (const int place = numberIn(variable).value_or(-1); place >= 0)
      return place;
  return 0;
}

int defaultThreadCount() { return std::max(1, usableCores() / localRankCount()); }

} // namespace dtc::runtime
