#pragma once

#include "dtc/Error.h"

#include <mpi.h>

#include <array>
#include <cstddef>
#include <span>
#include <string>

namespace dtc::runtime {

/// MPI counts in an int.
inline constexpr std::size_t kMaxMessageBytes = std::size_t{1} << 30;

/// Lower tags are OrderedAllReduce's.
inline constexpr int kGatherTag = 1000;
inline constexpr int kSparseTag = 1001;

/// Turns the status of an MPI call into an Error.
inline void checkMpi(int status) {
  if (status == MPI_SUCCESS)
    return;
  std::array<char, MPI_MAX_ERROR_STRING> text = {};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error("communication between ranks failed: " + std::string(text.data(), length));
}

inline bool areComplete(std::span<MPI_Request> requests) {
  int done = 0;
  checkMpi(
      MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE));
  return done != 0;
}

} // namespace dtc::runtime
