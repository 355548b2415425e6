// What makes a job valid, and the defaults that depend on other keys.
#pragma once

#include "dtc/Job.h"

#include <optional>

namespace dtc::compiler {

/// The job as loading it from a file would give it: checked, and with absolute paths.
Job checkedJob(const Job &job);
/// The same for a job that lacks its model or data.
Job checkedSettings(const Job &job);

/// Gives every optional setting that applies a value, but for `steps` in a job that counts epochs.
/// Returns the number of steps. `rows` are those of one epoch, if the job has data.
std::int64_t fillDefaults(Job &job, std::optional<std::int64_t> rows);

} // namespace dtc::compiler
