#pragma once

#include "runtime/comm/Mpi.h"

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace dtc::runtime {

/// Messages under way, of any length. An empty one is left out, by both sides.
class Requests {
public:
  explicit Requests(MPI_Comm world) : world(world) {}

  void reserve(std::size_t messages);
  void send(int to, int tag, std::span<const std::byte> bytes);
  void receive(int from, int tag, std::span<std::byte> bytes);
  /// Adds a collective of MPI's own, which the caller starts with the result.
  MPI_Request *addCollective();

  /// Once all are, they are forgotten, and others may be added.
  bool areComplete();
  /// A rank with which a message is not yet complete, if one is known.
  std::optional<int> awaitedRank() const;

private:
  MPI_Request *add(std::optional<int> peer);

  MPI_Comm world;
  std::vector<MPI_Request> requests;
  std::vector<std::optional<int>> peers;
};

} // namespace dtc::runtime
