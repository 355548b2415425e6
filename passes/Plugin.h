// All that a pass plugin needs: the dialects, and the helpers that dtc's own passes use.
// None of it is a stable API. A plugin loads only into the dtc whose headers it was built from.
#pragma once

#include "dialects/dist/Dist.h"
#include "dialects/exec/Exec.h"
#include "dialects/train/Train.h"
#include "passes/support/ExactOptions.h"
#include "passes/support/Functions.h"
#include "passes/support/StepEditor.h"
#include "passes/support/StepParts.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
