#include "runtime/comm/Communicator.h"
#include "runtime/comm/MeshGroups.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <malloc.h>

#include <algorithm>
#include <cmath>
#include <random>

namespace dtc::runtime {
namespace {

/// Magnitudes vary so much that any other order of addition gives other bits. Of each `spacing`
/// values, one is not zero.
template <typename T>
std::vector<T> valuesOf(int rank, std::size_t count, std::size_t spacing = 1) {
  std::minstd_rand rng(rank + 1);
  std::vector<T> values(count);
  for (std::size_t i = 0; i < count; i += spacing) {
    const auto fraction = static_cast<Total<T>>((static_cast<double>(rng()) / 1.1e9) - 1);
    const Total<T> value = fraction * static_cast<Total<T>>(1U << (rng() % 12));
    values[std::min(i + (spacing > 1 ? rng() % 2 : 0), count - 1)] = fromTotal<T>(value);
  }
  return values;
}

template <typename T>
std::vector<T> sumOver(int ranks, std::size_t count, std::size_t spacing = 1) {
  std::vector<Total<T>> sums(count);
  for (int rank = 0; rank < ranks; ++rank) {
    const std::vector<T> term = valuesOf<T>(rank, count, spacing);
    for (std::size_t i = 0; i < count; ++i)
      sums[i] += toTotal(term[i]);
  }
  std::vector<T> rounded(count);
  std::ranges::transform(sums, rounded.begin(), fromTotal<T>);
  return rounded;
}

DType eachType() {
  return GENERATE(DType::Float32, DType::Float64, DType::BFloat16, DType::Float16);
}

/// All the launcher's ranks, or this process alone.
struct Ranks {
  std::unique_ptr<Communicator> communicator =
      startedByLauncher() ? createMpiCommunicator() : createSoloCommunicator();
  int rank = communicator->rank();
  int ranks = communicator->size();
  Group all = wholeJob(rank, ranks);
};

TEST_CASE_METHOD(Ranks, "all-reduce adds in rank order, however the values are bucketed", "[mpi]") {
  const DType type = eachType();
  constexpr std::size_t kCount = 1'500'007;
  withFloatType(type, [&]<typename T>() {
    const std::vector<T> expected = sumOver<T>(ranks, kCount);
    for (const std::vector<std::size_t> &cuts :
         {std::vector<std::size_t>{0, kCount}, {0, 1, 1, 3, 700'000, 700'005, kCount}}) {
      std::vector<T> values = valuesOf<T>(rank, kCount);
      const int buckets = static_cast<int>(cuts.size()) - 1;
      for (int ticket = 0; ticket < buckets; ++ticket) {
        communicator->startAllReduce(all,
                                     {&values[cuts[ticket]], cuts[ticket + 1] - cuts[ticket], type},
                                     Reduction::Sum, ticket);
        if (rank == 0)
          communicator->progress();
      }
      for (int ticket = buckets - 1; ticket >= 0; --ticket)
        communicator->wait(ticket);
      CHECK((values == expected));
    }
  });
}

TEST_CASE_METHOD(Ranks, "a maximum keeps any rank's NaN", "[mpi]") {
  const DType type = eachType();
  withFloatType(type, [&]<typename T>() {
    std::vector values(ranks, fromTotal<T>(INFINITY));
    values[rank] = fromTotal<T>(NAN);
    for (const int value : {rank, -1 - rank})
      values.push_back(fromTotal<T>(static_cast<Total<T>>(value)));
    communicator->startAllReduce(all, {values.data(), values.size(), type}, Reduction::Max, 0);
    communicator->wait(0);
    for (int sender = 0; sender < ranks; ++sender)
      CHECK(std::isnan(toTotal(values[sender])));
    CHECK(toTotal(values[ranks]) == static_cast<Total<T>>(ranks - 1));
    CHECK(toTotal(values.back()) == -1);
  });
}

TEST_CASE_METHOD(Ranks, "a sparse all-reduce gives the dense sums, and sends the lesser amount",
                 "[.mpi]") {
  const DType type = eachType();
  constexpr std::size_t kCount = 60'000;
  withFloatType(type, [&]<typename T>() {
    // Room to spare, none, and so much that pairs no longer pay. All three are under way at once.
    const std::vector<std::size_t> limits = {700, 600, kCount * 3 / 4};
    std::vector copies(limits.size(), valuesOf<T>(rank, kCount, 100));
    for (int ticket = 0; ticket < std::ssize(limits); ++ticket)
      communicator->startAllReduce(all, {copies[ticket].data(), kCount, type}, Reduction::Sum,
                                   ticket, limits[ticket]);
    const std::vector<T> expected = sumOver<T>(ranks, kCount, 100);
    for (const int ticket : {1, 2, 0}) {
      communicator->wait(ticket);
      CHECK((copies[ticket] == expected));
    }
    CHECK(communicator->isIdle());
    const std::size_t dense = 2 * kCount * sizeof(T) * (ranks - 1) / ranks;
    CHECK(communicator->bytesSent() == (1300 * (4 + sizeof(T)) * (ranks - 1)) + dense);
  });
}

struct Runs {
  std::size_t count;
  std::size_t length;
};

/// Empty segments, long runs, short ones that fill several rounds, and very many segments.
std::vector<Runs> awkwardBucket() {
  std::vector<Runs> bucket = {{0, 5},      {1, 150'001}, {7, 3},    {40'000, 1}, {3, 0},
                              {2, 40'003}, {900, 101},   {5000, 2}, {11, 4}};
  bucket.resize(bucket.size() + 150, {2, 5});
  return bucket;
}

TEST_CASE_METHOD(Ranks, "reduce-scatter and all-gather make up an all-reduce", "[mpi][wide]") {
  const DType type = eachType();
  const std::vector<Runs> bucket = awkwardBucket();
  std::size_t count = 0;
  for (const Runs &runs : bucket)
    count += runs.count * runs.length;
  withFloatType(type, [&]<typename T>() {
    const std::vector<T> terms = valuesOf<T>(rank, count * ranks);
    std::vector<T> wholes = terms;
    std::vector<T> sums = terms;
    std::vector<T> pieces(count);
    std::vector<Segment> segments;
    std::vector<std::size_t> ownPlaces;
    for (const Runs &runs : bucket) {
      const std::size_t start = ownPlaces.size();
      segments.push_back({reinterpret_cast<std::byte *>(pieces.data() + start),
                          reinterpret_cast<std::byte *>(wholes.data() + (start * ranks)),
                          runs.count, runs.length * sizeof(T)});
      for (std::size_t run = 0; run < runs.count; ++run)
        for (std::size_t i = 0; i < runs.length; ++i)
          ownPlaces.push_back((start * ranks) + (((run * ranks) + rank) * runs.length) + i);
    }

    communicator->startReduceScatter(all, segments, type, 0);
    CHECK(communicator->bytesSent() == count * sizeof(T) * (ranks - 1));
    communicator->startAllReduce(all, {sums.data(), sums.size(), type}, Reduction::Sum, 1);
    communicator->wait(1);
    communicator->wait(0);
    CHECK((wholes == terms));
    CHECK(std::ranges::equal(pieces, ownPlaces, {}, {}, [&](auto place) { return sums[place]; }));

    communicator->startAllGather(all, segments, 0);
    communicator->wait(0);
    CHECK((wholes == sums));
  });
}

TEST_CASE_METHOD(Ranks, "staging does not grow with the message", "[.mpi]") {
  const auto heapBytes = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  std::vector<std::byte> piece(std::size_t{16} << 20);
  std::vector<std::byte> whole(piece.size() * ranks);
  const Segment strided = {piece.data(), whole.data(), piece.size() / 64, 64};
  const std::size_t limit = heapBytes() + (piece.size() / 4);
  communicator->startReduceScatter(all, {&strided, 1}, DType::Float32, 0);
  std::size_t peak = 0;
  while (!communicator->isIdle()) {
    communicator->progress();
    peak = std::max(peak, heapBytes());
  }
  CHECK(peak < limit);
}

TEST_CASE_METHOD(Ranks, "broadcast and gather carry bytes of any length", "[.mpi]") {
  REQUIRE(startedByLauncher());
  CHECK(localRankCount() == ranks);
  const auto bytesOf = [](int rank) {
    return std::vector(rank == 1 ? 0 : 100'000 + rank, static_cast<std::byte>(rank + 1));
  };

  for (int root = 0; root < ranks; ++root) {
    std::vector<std::byte> bytes = bytesOf(rank);
    communicator->broadcast(bytes, root);
    CHECK((bytes == bytesOf(root)));
  }

  std::vector<std::vector<std::byte>> expected;
  for (int sender = 0; rank == 0 && sender < ranks; ++sender)
    expected.push_back(bytesOf(sender));
  CHECK((communicator->gather(bytesOf(rank)) == expected));
  communicator->barrier();
}

} // namespace
} // namespace dtc::runtime
