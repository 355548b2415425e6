#pragma once

#include "compiler/job/Entry.h"
#include "dtc/Job.h"
#include "dtc/Model.h"

namespace dtc::compiler {

/// `settings` are already checked.
Model buildMlp(const MlpSettings &settings, const Origins &origins);

} // namespace dtc::compiler
