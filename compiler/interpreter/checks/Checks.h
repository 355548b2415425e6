// Passes that run a module, for tests.
#pragma once

#include "passes/support/ExactOptions.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace dtc::interpreter {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/interpreter/checks/Checks.h.inc"

} // namespace dtc::interpreter
