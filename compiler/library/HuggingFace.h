#pragma once

#include "compiler/job/Entry.h"
#include "dtc/Job.h"
#include "dtc/Model.h"

namespace dtc::compiler {

/// The language model that `config` or `pretrained` describes, with the files that an export of it
/// needs, and without weights. A `config` that stands alone gets its defaults filled in.
Model buildHuggingFaceModel(ModelSettings &settings, const Origins &origins, std::int64_t length);

} // namespace dtc::compiler
