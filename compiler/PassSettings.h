// Between a job's keys and the passes that carry them out.
#pragma once

#include "dtc/Job.h"
#include "passes/Pipeline.h"

#include <optional>
#include <string>
#include <string_view>

namespace dtc::compiler {

/// `job` is checked, and has its defaults filled in.
PipelineSettings pipelineSettingsOf(const Job &job);

/// The dotted key of the strategy or axis that the pass of this name carries out, if any.
std::optional<std::string> strategyKeyOf(std::string_view pass, const PipelineSettings &settings);

} // namespace dtc::compiler
