#include "runtime/comm/Requests.h"

namespace dtc::runtime {

void Requests::reserve(std::size_t messages) {
  requests.reserve(messages);
  peers.reserve(messages);
}

void Requests::send(int to, int tag, std::span<const std::byte> bytes) {
  forEachMessage(bytes, [&](const std::byte *data, int count) {
    checkMpi(MPI_Isend(data, count, MPI_BYTE, to, tag, world, add(to)));
  });
}

void Requests::receive(int from, int tag, std::span<std::byte> bytes) {
  forEachMessage(bytes, [&](std::byte *data, int count) {
    checkMpi(MPI_Irecv(data, count, MPI_BYTE, from, tag, world, add(from)));
  });
}

MPI_Request *Requests::addCollective() { return add(std::nullopt); }

MPI_Request *Requests::add(std::optional<int> peer) {
  peers.push_back(peer);
  return &requests.emplace_back(MPI_REQUEST_NULL);
}

bool Requests::areComplete() {
  if (requests.empty())
    return true;
  int done = 0;
  checkMpi(
      MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE));
  if (done != 0) {
    requests.clear();
    peers.clear();
  }
  return done != 0;
}

std::optional<int> Requests::awaitedRank() const {
  for (std::size_t index = 0; index < requests.size(); ++index) {
    int done = 0;
    checkMpi(MPI_Request_get_status(requests[index], &done, MPI_STATUS_IGNORE));
    if (done == 0)
      return peers[index];
  }
  return std::nullopt;
}

} // namespace dtc::runtime
