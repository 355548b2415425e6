#pragma once

#include "dialects/dist/Dist.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace dtc {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "passes/pipeline/Stages.h.inc"

} // namespace dtc
