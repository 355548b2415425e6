#pragma once

#include "test/cuda/standins/ptx/Program.h"

namespace dtc::standin::ptx {

/// Compilers give each value a register of its own. This lets those that are surely written before
/// they are read share slots, so that a warp's registers fit in cache and few need poisoning.
void packRegisters(Kernel &kernel);

} // namespace dtc::standin::ptx
