// The keys of a job file.
#pragma once

#include "compiler/job/Entry.h"
#include "dtc/Job.h"

#include <string>

namespace dtc::compiler {

struct Key;

/// Checks each key on its own. Checks.h has the rules that span several.
Job readJob(const Json &document, Origins origins);
std::string writeJob(Job job);
Key strategySection(StrategySettings &strategy);

std::string_view nameOf(Optimizer optimizer);
std::string_view nameOf(Schedule schedule);
std::string_view nameOf(ScheduleMode mode);
std::string_view nameOf(AmpType type);
std::string_view nameOf(AmpLevel level);
std::string_view nameOf(MaskAlgo mask);

} // namespace dtc::compiler
