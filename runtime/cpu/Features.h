// What the host's CPU can do.
#pragma once

#include "runtime/cpu/kernels/Kernels.h"

#include <cstdint>
#include <string_view>

namespace dtc::runtime {

/// Each includes those before it.
enum class InstructionSet : std::uint8_t { Baseline, Avx2, Avx512 };

/// Takes a name of LLVM's, such as "avx2". An unknown one is taken to be missing.
bool hostHasFeature(std::string_view name);

InstructionSet hostInstructionSet();

const Kernels &kernelsFor(InstructionSet instructions);

} // namespace dtc::runtime
