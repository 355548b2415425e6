#pragma once

#include "runtime/checkpoint/Manifest.h"

#include <functional>

namespace dtc::runtime {

class Communicator;

/// Like Session::readState.
using StateReader = std::function<void(const format::StateT &state, std::size_t offset,
                                       std::span<std::byte> bytes)>;

/// Writes RUN/checkpoints/step-N, a chunk at a time, and returns that path. The folder appears only
/// when it is whole and on disk. Every rank calls this, but only rank 0 needs `runFolder` and gets
/// the path. Rank 0 writes the state that all share, and each rank that which is its own. Derived
/// state is left out.
std::filesystem::path saveCheckpoint(const std::filesystem::path &runFolder,
                                     Communicator &communicator, const format::ProgramT &program,
                                     std::int64_t step, const DataPosition &data,
                                     const StateReader &readState);

} // namespace dtc::runtime
