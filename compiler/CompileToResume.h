#pragma once

#include "dtc/Compile.h"

namespace dtc::compiler {

/// Like `compile`, for a run that takes its state from a checkpoint. It does without first weights
/// that can no longer be read.
Program compileToResume(const Job &job, const CompileOptions &options);

} // namespace dtc::compiler
