// MPI's start and end in this process.
#pragma once

#include <mpi.h>

#include <chrono>

namespace dtc::runtime {

/// A longer gap between naps means that the whole job was suspended, which is no rank's fault.
inline constexpr std::chrono::milliseconds kLongestNap{500};

/// A copy of the world, so that dtc's messages never meet those of a program that embeds it. MPI is
/// initialized if the process has not done so, and is then finalized at exit.
MPI_Comm joinWorld(std::chrono::duration<double> timeout);

bool isMpiFinalized();

/// Some rank may never come to finalize MPI, so the process must not wait long for that.
void noteLostRank();

} // namespace dtc::runtime
