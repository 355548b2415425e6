#pragma once

#include "llvm/ADT/ArrayRef.h"

#include <vector>

namespace dtc::pipeline {

/// Groups a row of costs into `parts` runs, none empty, so that the costliest run is as cheap as
/// can be. Returns the run of each. There must be at least as many costs as parts.
std::vector<int64_t> balance(llvm::ArrayRef<double> costs, int64_t parts);

} // namespace dtc::pipeline
