#pragma once

#include "compiler/Preparation.h"

namespace dtc::compiler {

/// Warns if the size of a micro-batch changes what a sound model learns, in a way that the job's
/// author may not expect. `given` is the job before its defaults were filled in.
void warnOfMicroBatches(const Job &given, const PreparedJob &job, const CompileOptions &options);

} // namespace dtc::compiler
