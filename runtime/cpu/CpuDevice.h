#pragma once

#include "runtime/cpu/Features.h"
#include "runtime/executor/Device.h"

#include <memory>

namespace dtc::runtime {

class Communicator;

/// Throws InputError if the program's code needs a feature that this CPU lacks. `communicator` must
/// outlive the device. `instructions` picks the hand-written kernels.
std::unique_ptr<Device> createCpuDevice(const format::ProgramT &program, Communicator &communicator,
                                        int threads,
                                        InstructionSet instructions = hostInstructionSet());

} // namespace dtc::runtime
