#include "runtime/comm/Communicator.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <cmath>
#include <random>

namespace dtc::runtime {
namespace {

using format::Precision;

/// Magnitudes vary so much that any other order of addition gives other bits. Of each `spacing`
/// values, one is not zero.
template <typename T>
std::vector<T> valuesOf(int rank, std::size_t count, std::size_t spacing = 1) {
  std::mt19937 rng(rank);
  std::vector<T> values(count);
  for (std::size_t i = 0; i < count; i += spacing) {
    const float fraction = std::uniform_real_distribution(-1.F, 1.F)(rng);
    const float value = std::ldexp(fraction, static_cast<int>(rng() % 12));
    values[std::min(i + (spacing > 1 ? rng() % 2 : 0), count - 1)] = format::narrow<T>(value);
  }
  return values;
}

template <typename T>
std::vector<T> sumOver(int ranks, std::size_t count, std::size_t spacing = 1) {
  std::vector<float> sums(count);
  for (int rank = 0; rank < ranks; ++rank) {
    const std::vector<T> term = valuesOf<T>(rank, count, spacing);
    for (std::size_t i = 0; i < count; ++i)
      sums[i] += format::widen(term[i]);
  }
  std::vector<T> rounded(count);
  std::ranges::transform(sums, rounded.begin(), format::narrow<T>);
  return rounded;
}

Precision eachPrecision() { return GENERATE(Precision::F32, Precision::BF16, Precision::F16); }

TEST_CASE("all-reduce adds in rank order, however the values are bucketed", "[.mpi]") {
  const auto communicator = createMpiCommunicator();
  const Precision precision = eachPrecision();
  constexpr std::size_t kCount = 1'500'007;
  withType(precision, [&]<typename T>() {
    const std::vector<T> expected = sumOver<T>(communicator->size(), kCount);
    for (const std::vector<std::size_t> &cuts :
         {std::vector<std::size_t>{0, kCount}, {0, 1, 1, 3, 700'000, 700'005, kCount}}) {
      std::vector<T> values = valuesOf<T>(communicator->rank(), kCount);
      const Summands all = {values.data(), kCount, precision};
      const int buckets = static_cast<int>(cuts.size()) - 1;
      for (int ticket = 0; ticket < buckets; ++ticket) {
        communicator->startAllReduce(all.part(cuts[ticket], cuts[ticket + 1]), ticket);
        if (communicator->rank() == 0)
          communicator->progress();
      }
      for (int ticket = buckets - 1; ticket >= 0; --ticket)
        communicator->wait(ticket);
      CHECK((values == expected));
    }
  });
}

TEST_CASE("a sparse all-reduce gives the dense sums, and sends the lesser amount", "[.mpi]") {
  const auto communicator = createMpiCommunicator();
  const std::size_t ranks = communicator->size();
  const Precision precision = eachPrecision();
  constexpr std::size_t kCount = 60'000;
  withType(precision, [&]<typename T>() {
    // Room to spare, none, and so much that pairs no longer pay. All three are under way at once.
    const std::vector<std::size_t> limits = {700, 600, kCount * 2 / 3};
    std::vector copies(limits.size(), valuesOf<T>(communicator->rank(), kCount, 100));
    for (int ticket = 0; ticket < std::ssize(limits); ++ticket)
      communicator->startAllReduce({copies[ticket].data(), kCount, precision}, ticket,
                                   limits[ticket]);
    communicator->wait(1);
    const std::vector<T> expected = sumOver<T>(communicator->size(), kCount, 100);
    CHECK((copies[1] == expected));
    communicator->waitForAll();
    CHECK((copies == std::vector(limits.size(), expected)));
    const std::size_t dense = 2 * kCount * sizeof(T) * (ranks - 1) / ranks;
    CHECK(communicator->bytesSent() == (1300 * (4 + sizeof(T)) * (ranks - 1)) + dense);
  });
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

} // namespace
} // namespace dtc::runtime
