#include "runtime/comm/Communicator.h"

#include <catch2/catch_test_macros.hpp>

#include <cmath>
#include <random>

namespace dtc::runtime {
namespace {

/// Magnitudes vary so much that any other order of addition gives other bits.
std::vector<float> valuesOf(int rank, std::size_t count) {
  std::mt19937 rng(rank);
  std::vector<float> values(count);
  for (float &value : values)
    value =
        std::ldexp(std::uniform_real_distribution(-1.F, 1.F)(rng), static_cast<int>(rng() % 12));
  return values;
}

TEST_CASE("all-reduce adds in rank order, however the values are bucketed", "[.mpi]") {
  const auto communicator = createMpiCommunicator();
  constexpr std::size_t kCount = 1'500'007;
  std::vector<float> expected = valuesOf(0, kCount);
  for (int rank = 1; rank < communicator->size(); ++rank) {
    const std::vector<float> term = valuesOf(rank, kCount);
    for (std::size_t i = 0; i < kCount; ++i)
      expected[i] += term[i];
  }

  for (const std::vector<std::size_t> &cuts :
       {std::vector<std::size_t>{0, kCount}, {0, 1, 1, 3, 700'000, 700'005, kCount}}) {
    std::vector<float> values = valuesOf(communicator->rank(), kCount);
    const int buckets = static_cast<int>(cuts.size()) - 1;
    for (int ticket = 0; ticket < buckets; ++ticket) {
      communicator->startAllReduce({values.data() + cuts[ticket], values.data() + cuts[ticket + 1]},
                                   ticket);
      if (communicator->rank() == 0)
        communicator->progress();
    }
    for (int ticket = buckets - 1; ticket >= 0; --ticket)
      communicator->wait(ticket);
    CHECK((values == expected));
  }
}

TEST_CASE("broadcast and gather carry bytes of any length", "[.mpi]") {
  REQUIRE(startedByLauncher());
  const auto communicator = createMpiCommunicator();
  const int rank = communicator->rank();
  CHECK(localRankCount() == communicator->size());
  const auto bytesOf = [](int rank) {
    return std::vector(rank == 1 ? 0 : 100'000 + rank, static_cast<std::byte>(rank + 1));
  };

  std::vector<std::byte> bytes = bytesOf(rank);
  communicator->broadcast(bytes);
  CHECK((bytes == bytesOf(0)));

  std::vector<std::vector<std::byte>> expected;
  for (int sender = 0; rank == 0 && sender < communicator->size(); ++sender)
    expected.push_back(bytesOf(sender));
  CHECK((communicator->gather(bytesOf(rank)) == expected));
  communicator->barrier();
}

TEST_CASE("an all-reduce sends its values twice, less a rank's own share") {
  CHECK(allReduceBytesSent(1000, 1) == 0);
  CHECK(allReduceBytesSent(1000, 2) == 4000);
  CHECK(allReduceBytesSent(std::int64_t{1} << 32, 4) == std::uint64_t{6} << 32);
}

} // namespace
} // namespace dtc::runtime
