// The keys of a job file.
#pragma once

#include "compiler/job/Entry.h"
#include "dtc/Job.h"

#include <string>

namespace dtc::compiler {

/// Checks each key on its own. Checks.h has the rules that span several.
Job readJob(const Json &document, Origins origins);
std::string writeJob(Job job);

std::string_view nameOf(Optimizer optimizer);
std::string_view nameOf(Schedule schedule);

} // namespace dtc::compiler
