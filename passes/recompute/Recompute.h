#pragma once

#include "passes/Passes.h"

#include <functional>

namespace dtc {

/// `addRest` adds the passes that follow this one, as the `pipeline` option does from text.
std::unique_ptr<mlir::Pass> createRecomputePass(RecomputePassOptions options,
                                                std::function<void(mlir::OpPassManager &)> addRest);

} // namespace dtc
