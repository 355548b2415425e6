#pragma once

#include "runtime/checkpoint/Manifest.h"

#include <functional>

namespace dtc::runtime {

/// Like Session::readState.
using StateReader = std::function<void(const format::StateT &state, std::size_t offset,
                                       std::span<std::byte> bytes)>;

/// Writes RUN/checkpoints/step-N, a chunk at a time, and returns that path. The folder appears only
/// when it is whole and on disk. All state is replicated, so one rank calls this.
std::filesystem::path saveCheckpoint(const std::filesystem::path &runFolder,
                                     const format::ProgramT &program, std::int64_t step,
                                     const DataPosition &data, const StateReader &readState);

} // namespace dtc::runtime
