#pragma once

#include "passes/Passes.h"

namespace dtc {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "passes/Segments.h.inc"

} // namespace dtc
