#pragma once

#include "runtime/format/Program_generated.h"

namespace dtc::runtime {

/// Throws InputError unless the program is whole, its tickets pair up, and all that it names lies
/// inside the arena. This catches a compiler's slip early; it cannot vouch for generated code.
void validate(const format::ProgramT &program);

} // namespace dtc::runtime
