#pragma once

#include "dtc/Error.h"

#include <mpi.h>

#include <array>
#include <string>

namespace dtc::runtime {

/// Turns the status of an MPI call into an Error.
inline void checkMpi(int status) {
  if (status == MPI_SUCCESS)
    return;
  std::array<char, MPI_MAX_ERROR_STRING> text = {};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error("communication between ranks failed: " + std::string(text.data(), length));
}

} // namespace dtc::runtime
