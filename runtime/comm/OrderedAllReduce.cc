#include "runtime/comm/OrderedAllReduce.h"

#include "runtime/comm/Communicator.h"
#include "runtime/comm/Mpi.h"

#include <algorithm>
#include <utility>

namespace dtc::runtime {
namespace {

constexpr std::size_t kRoundValues = std::size_t{1} << 17;
/// With many ranks a round grows, rather than its messages shrinking below this.
constexpr std::size_t kMinShare = 4096;

} // namespace

OrderedAllReduce::OrderedAllReduce(MPI_Comm world, int rank, int ranks)
    : world(world), rank(rank), ranks(ranks), maxShare(std::max(kRoundValues / ranks, kMinShare)) {
  for (Lane &lane : lanes) {
    lane.received.resize(maxShare * ranks);
    lane.requests.reserve(std::size_t{2} * ranks);
  }
}

void OrderedAllReduce::start(std::span<float> values, int ticket) {
  if (std::cmp_greater_equal(ticket, valuesLeft.size()))
    valuesLeft.resize(ticket + 1);
  valuesLeft[ticket] += values.size();
  if (!values.empty())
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

bool OrderedAllReduce::beginRound() {
  Lane &lane = lanes[nextLane];
  if (jobs.empty() || lane.phase != Phase::Idle)
    return false;
  nextLane = (nextLane + 1) % lanes.size();

  Job &job = jobs[nextJob];
  const std::size_t count = std::min(job.values.size(), maxShare * ranks);
  lane.round = {job.values.first(count), job.ticket};
  job.values = job.values.subspan(count);
  if (job.values.empty() && ++nextJob == jobs.size()) {
    jobs.clear();
    nextJob = 0;
  }
  enter(lane, Phase::Scatter);
  return true;
}

bool OrderedAllReduce::advance(Lane &lane) {
  if (lane.phase == Phase::Idle)
    return false;
  int done = 0;
  checkMpi(MPI_Testall(static_cast<int>(lane.requests.size()), lane.requests.data(), &done,
                       MPI_STATUSES_IGNORE));
  if (done == 0)
    return false;
  if (lane.phase == Phase::Scatter) {
    addShares(lane);
    enter(lane, Phase::Gather);
  } else {
    valuesLeft[lane.round.ticket] -= lane.round.values.size();
    lane.phase = Phase::Idle;
  }
  return true;
}

void OrderedAllReduce::enter(Lane &lane, Phase phase) {
  lane.phase = phase;
  lane.requests.clear();
  const bool scatter = phase == Phase::Scatter;
  const int tag = (2 * static_cast<int>(&lane - lanes.data())) + (scatter ? 0 : 1);
  const std::span<float> mine = shareOf(lane, rank);
  // Each rank starts with its neighbour, so that they do not all address rank 0 at once.
  for (int distance = 1; distance < ranks; ++distance) {
    const int peer = (rank + distance) % ranks;
    const std::span<float> theirs = shareOf(lane, peer);
    const std::span<float> out = scatter ? theirs : mine;
    const std::span<float> in = scatter ? std::span(receivedFrom(lane, peer), mine.size()) : theirs;
    checkMpi(MPI_Irecv(in.data(), static_cast<int>(in.size()), MPI_FLOAT, peer, tag, world,
                       &lane.requests.emplace_back()));
    checkMpi(MPI_Isend(out.data(), static_cast<int>(out.size()), MPI_FLOAT, peer, tag, world,
                       &lane.requests.emplace_back()));
  }
}

void OrderedAllReduce::addShares(Lane &lane) const {
  const std::span<float> mine = shareOf(lane, rank);
  const auto termOf = [&](int sender) {
    return sender == rank ? mine.data() : receivedFrom(lane, sender);
  };
  // The sum grows in rank 0's term, and only the last addition may overwrite this rank's.
  float *partial = termOf(0);
  for (int sender = 1; sender < ranks; ++sender) {
    const float *term = termOf(sender);
    float *sum = sender == ranks - 1 ? mine.data() : partial;
#pragma omp simd
    for (std::size_t i = 0; i < mine.size(); ++i)
      sum[i] = partial[i] + term[i];
  }
}

std::span<float> OrderedAllReduce::shareOf(const Lane &lane, int owner) const {
  const std::span<float> values = lane.round.values;
  const std::size_t begin = values.size() * owner / ranks;
  const std::size_t end = values.size() * (owner + 1) / ranks;
  return values.subspan(begin, end - begin);
}

float *OrderedAllReduce::receivedFrom(Lane &lane, int sender) const {
  return lane.received.data() + (maxShare * sender);
}

std::uint64_t allReduceBytesSent(std::int64_t count, int ranks) {
  // All but a rank's own share goes out to be added, and its own then goes to every other rank.
  const std::uint64_t share = (count + ranks - 1) / ranks;
  return ranks == 1 ? 0 : sizeof(float) * (count + (share * (ranks - 2)));
}

} // namespace dtc::runtime
