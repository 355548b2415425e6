#pragma once

#include "dialects/dist/Dist.h"
#include "dialects/exec/Exec.h"
#include "dialects/train/Train.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace dtc {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "passes/verify/Verify.h.inc"

} // namespace dtc
