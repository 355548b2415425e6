#include "test/cuda/standins/core/Settings.h"

#include "test/cuda/standins/core/Report.h"

#include <charconv>
#include <cstdlib>

namespace dtc::standin {
namespace {

std::string_view variable(const char *name) {
  const char *value = std::getenv(name);
  return value ? value : "";
}

void readNumber(const char *name, std::int64_t least, std::int64_t &number) {
  const std::string_view text = variable(name);
  if (text.empty())
    return;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  require(error == std::errc() && end == text.end() && number >= least, "settings",
          {name, " is '", text, "', not a number from ", least, " up"});
}

/// The position of the variable's value among `choices`. The first is the default.
int readChoice(const char *name, std::initializer_list<std::string_view> choices) {
  const std::string_view text = variable(name);
  std::string listed;
  int position = 0;
  for (const std::string_view choice : choices) {
    if (text.empty() || text == choice)
      return position;
    listed += join({position++ ? ", " : "", choice});
  }
  violate("settings", {name, " is '", text, "', not one of ", listed});
}

} // namespace

Settings Settings::fromEnvironment() {
  Settings settings;
  settings.order = StreamOrder(readChoice("DTC_SIM_ORDER", {"lazy", "eager", "random"}));
  settings.matmul = MatmulMode(readChoice("DTC_SIM_MATMUL", {"all", "no-epilogues", "none"}));
  settings.fault =
      Fault(readChoice("DTC_SIM_FAULT", {"none", "out-of-memory", "kernel-fault", "nccl-error",
                                         "dead-rank", "stuck-rank", "old-driver"}));
  constexpr int kArchitectures[] = {90, 80, 86};
  settings.architecture = kArchitectures[readChoice("DTC_SIM_ARCH", {"sm_90", "sm_80", "sm_86"})];
  settings.refusesRacyReads = readChoice("DTC_SIM_RACY_READS", {"poison", "refuse"}) == 1;
  readNumber("DTC_SIM_SEED", 0, settings.seed);
  readNumber("DTC_SIM_GPUS", 0, settings.gpus);
  readNumber("DTC_SIM_MEMORY", 1, settings.memoryBytes);
  readNumber("DTC_SIM_PATIENCE", 1, settings.patienceSeconds);
  readNumber("DTC_SIM_FAULT_AT", 1, settings.faultAt);
  readNumber("DTC_SIM_FAULT_GPU", 0, settings.faultGpu);
  settings.fencesFile = variable("DTC_SIM_FENCES");
  return settings;
}

} // namespace dtc::standin
