#include "runtime/comm/OrderedAllReduce.h"

#include "runtime/comm/Mpi.h"

#include <algorithm>
#include <span>
#include <utility>

namespace dtc::runtime {
namespace {

constexpr std::size_t kRoundBytes = std::size_t{512} << 10;
/// With many ranks a round grows, rather than its messages shrinking below this.
constexpr std::size_t kMinShareBytes = std::size_t{16} << 10;

} // namespace

OrderedAllReduce::OrderedAllReduce(MPI_Comm world, int rank, int ranks)
    : world(world), rank(rank), ranks(ranks),
      maxShareBytes(std::max(kRoundBytes / ranks / sizeof(float) * sizeof(float), kMinShareBytes)) {
  for (Lane &lane : lanes) {
    lane.received.resize(maxShareBytes * ranks);
    lane.requests.reserve(std::size_t{2} * ranks);
  }
}

std::uint64_t OrderedAllReduce::bytesSent(const Summands &values) const {
  // All but a rank's own share goes out to be added, and its own then goes to every other rank. The
  // last rank has the largest share of every round.
  const std::uint64_t share = (values.count + ranks - 1) / ranks;
  return values.width() * (values.count - share + (share * (ranks - 1)));
}

void OrderedAllReduce::start(const Summands &values, int ticket) {
  if (std::cmp_greater_equal(ticket, valuesLeft.size()))
    valuesLeft.resize(ticket + 1);
  valuesLeft[ticket] += values.count;
  if (values.count > 0)
    jobs.push_back({values, ticket});
}

bool OrderedAllReduce::advance() {
  for (bool movedBefore = false;; movedBefore = true) {
    bool moved = false;
    while (beginRound())
      moved = true;
    for (Lane &lane : lanes)
      moved |= advance(lane);
    if (!moved)
      return movedBefore;
  }
}

bool OrderedAllReduce::isDone(int ticket) const {
  return std::cmp_greater_equal(ticket, valuesLeft.size()) || valuesLeft[ticket] == 0;
}

bool OrderedAllReduce::isIdle() const {
  return std::ranges::all_of(valuesLeft, [](std::size_t left) { return left == 0; });
}

bool OrderedAllReduce::beginRound() {
  Lane &lane = lanes[nextLane];
  if (jobs.empty() || lane.phase != Phase::Idle)
    return false;
  nextLane = (nextLane + 1) % lanes.size();

  Job &job = jobs[nextJob];
  const std::size_t count = std::min(job.values.count, maxShareBytes / job.values.width() * ranks);
  lane.round = {job.values.part(0, count), job.ticket};
  job.values = job.values.part(count, job.values.count);
  if (job.values.count == 0 && ++nextJob == jobs.size()) {
    jobs.clear();
    nextJob = 0;
  }
  enter(lane, Phase::Scatter);
  return true;
}

bool OrderedAllReduce::advance(Lane &lane) {
  if (lane.phase == Phase::Idle || !areComplete(lane.requests))
    return false;
  if (lane.phase == Phase::Scatter) {
    format::withType(lane.round.values.precision, [&]<typename T>() { addShares<T>(lane); });
    enter(lane, Phase::Gather);
  } else {
    valuesLeft[lane.round.ticket] -= lane.round.values.count;
    lane.phase = Phase::Idle;
  }
  return true;
}

void OrderedAllReduce::enter(Lane &lane, Phase phase) {
  lane.phase = phase;
  lane.requests.clear();
  const bool scatter = phase == Phase::Scatter;
  const int tag = (2 * static_cast<int>(&lane - lanes.data())) + (scatter ? 0 : 1);
  const std::span<std::byte> mine = shareOf(lane, rank).bytes();
  // Each rank starts with its neighbour, so that they do not all address rank 0 at once.
  for (int distance = 1; distance < ranks; ++distance) {
    const int peer = (rank + distance) % ranks;
    const std::span<std::byte> theirs = shareOf(lane, peer).bytes();
    const std::span out = scatter ? theirs : mine;
    const std::span in = scatter ? std::span(receivedFrom(lane, peer), mine.size()) : theirs;
    checkMpi(MPI_Irecv(in.data(), static_cast<int>(in.size()), MPI_BYTE, peer, tag, world,
                       &lane.requests.emplace_back()));
    checkMpi(MPI_Isend(out.data(), static_cast<int>(out.size()), MPI_BYTE, peer, tag, world,
                       &lane.requests.emplace_back()));
  }
}

template <typename T>
void OrderedAllReduce::addShares(Lane &lane) const {
  const Summands mine = shareOf(lane, rank);
  std::array<float, 1024> sums;
  for (std::size_t begin = 0; begin < mine.count; begin += sums.size()) {
    const std::size_t count = std::min(sums.size(), mine.count - begin);
    const auto termOf = [&](int sender) {
      return static_cast<T *>(sender == rank ? mine.data : receivedFrom(lane, sender)) + begin;
    };
    const T *first = termOf(0);
#pragma omp simd
    for (std::size_t i = 0; i < count; ++i)
      sums[i] = format::widen(first[i]);
    for (int sender = 1; sender < ranks; ++sender) {
      const T *term = termOf(sender);
#pragma omp simd
      for (std::size_t i = 0; i < count; ++i)
        sums[i] += format::widen(term[i]);
    }
    T *result = termOf(rank);
#pragma omp simd
    for (std::size_t i = 0; i < count; ++i)
      result[i] = format::narrow<T>(sums[i]);
  }
}

Summands OrderedAllReduce::shareOf(const Lane &lane, int owner) const {
  const Summands &values = lane.round.values;
  return values.part(values.count * owner / ranks, values.count * (owner + 1) / ranks);
}

std::byte *OrderedAllReduce::receivedFrom(Lane &lane, int sender) const {
  return lane.received.data() + (maxShareBytes * sender);
}

} // namespace dtc::runtime
