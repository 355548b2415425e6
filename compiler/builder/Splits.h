// The marks that tell tensor parallelism how to cut a model's parameters.
#pragma once

#include "dtc/Job.h"
#include "dtc/Model.h"

#include <map>
#include <optional>
#include <string>

namespace dtc::compiler {

/// Why `rule` cannot cut `parameter`, if it cannot. Its pattern plays no part.
std::optional<std::string> findMisfit(const SplitRule &rule, const Declaration &parameter);

/// The model with new marks on the parameters of these names. Each rule fits its parameter.
Model withSplits(const Model &model, const std::map<std::string, SplitRule> &rules);

} // namespace dtc::compiler
