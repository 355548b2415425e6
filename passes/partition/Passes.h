#pragma once

#include "dialects/dist/Dist.h"

#include "mlir/Pass/Pass.h"

namespace dtc {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "passes/partition/Partition.h.inc"

} // namespace dtc
