#pragma once

#include "dialects/dist/Dist.h"
#include "dialects/exec/Exec.h"
#include "dialects/train/Train.h"
#include "passes/support/ExactOptions.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace dtc {

#define GEN_PASS_DECL
#include "passes/Passes.h.inc"

} // namespace dtc
