#pragma once

#include "runtime/cpu/Features.h"
#include "runtime/executor/Device.h"

#include <memory>
#include <optional>

namespace dtc::runtime {

class Communicator;

/// The defaults are the fastest. Tests set these to reach the paths that other hosts take.
struct CpuChoices {
  /// Picks the hand-written kernels.
  InstructionSet instructions = hostInstructionSet();
  /// Whether oneDNN gets every product that it can compute, or none.
  std::optional<bool> useOneDnn;
};

/// Throws InputError if the program's code needs a feature that this CPU lacks. `communicator` must
/// outlive the device.
std::unique_ptr<Device> createCpuDevice(const format::StageT &stage, const format::Mesh &mesh,
                                        Communicator &communicator, int threads,
                                        const CpuChoices &choices = {});

} // namespace dtc::runtime
