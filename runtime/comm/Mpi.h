#pragma once

#include "dtc/Error.h"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string>

namespace dtc::runtime {

// MPI matches the messages of one tag between two ranks in the order posted. So whatever both post
// in the same order can share a tag.
inline constexpr int kGatherTag = 0;
inline constexpr int kExchangeTag = 1;
inline constexpr int kSparseTag = 2;
inline constexpr int kRollCallTag = 3;
inline constexpr int kFailureTag = 4;
/// Each channel has two.
inline constexpr int kFirstChannelTag = 5;

/// Turns the status of an MPI call into an Error.
inline void checkMpi(int status) {
  if (status == MPI_SUCCESS)
    return;
  std::array<char, MPI_MAX_ERROR_STRING> text = {};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error("communication between ranks failed: " + std::string(text.data(), length));
}

/// Calls `post(data, count)` for each piece of `bytes`, since MPI counts in an int.
template <typename Byte, typename Post>
void forEachMessage(std::span<Byte> bytes, Post post) {
  constexpr std::size_t kMaxBytes = std::size_t{1} << 30;
  for (std::size_t done = 0; done < bytes.size(); done += kMaxBytes)
    post(bytes.data() + done, static_cast<int>(std::min(kMaxBytes, bytes.size() - done)));
}

} // namespace dtc::runtime
