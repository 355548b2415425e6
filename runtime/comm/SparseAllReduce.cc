#include "runtime/comm/SparseAllReduce.h"

#include "runtime/comm/Mpi.h"

#include <algorithm>
#include <array>
#include <utility>

namespace dtc::runtime {
namespace {

template <typename Index, typename Value>
struct [[gnu::packed]] Pair {
  Index index;
  Value value;
};

/// Calls `function.operator()<Index, Value>()` with the types in which `values` travel.
template <typename Function>
auto withPairTypes(const Summands &values, Function function) {
  return format::withType(values.precision, [&]<typename Value>() {
    return std::in_range<std::uint32_t>(values.count)
               ? function.template operator()<std::uint32_t, Value>()
               : function.template operator()<std::uint64_t, Value>();
  });
}

std::size_t pairBytes(const Summands &values) {
  return withPairTypes(values,
                       []<typename Index, typename Value>() { return sizeof(Pair<Index, Value>); });
}

template <typename Index, typename Value>
void collect(const Summands &values, std::span<Pair<Index, Value>> pairs) {
  const auto *elements = static_cast<const Value *>(values.data);
  auto pair = pairs.begin();
  for (Index index = 0; index < values.count && pair != pairs.end(); ++index)
    if (!format::isZero(elements[index]))
      *pair++ = {index, elements[index]};
  std::fill(pair, pairs.end(), Pair<Index, Value>{static_cast<Index>(values.count), {}});
}

/// Overwrites `values` with the sums, which are made in fp32 a window at a time.
template <typename Index, typename Value>
void addUp(const Pair<Index, Value> *pairs, std::size_t perRank, std::span<std::size_t> cursors,
           const Summands &values) {
  std::ranges::fill(cursors, 0);
  std::array<float, 2048> sums;
  for (std::size_t begin = 0; begin < values.count; begin += sums.size()) {
    const std::size_t end = std::min(begin + sums.size(), values.count);
    sums.fill(0);
    for (std::size_t sender = 0; sender < cursors.size(); ++sender) {
      const Pair<Index, Value> *sent = pairs + (sender * perRank);
      for (std::size_t &next = cursors[sender]; next < perRank && sent[next].index < end; ++next)
        sums[sent[next].index - begin] += format::widen(sent[next].value);
    }
    std::transform(sums.begin(), sums.begin() + (end - begin),
                   static_cast<Value *>(values.data) + begin,
                   [](float sum) { return format::narrow<Value>(sum); });
  }
}

} // namespace

SparseAllReduce::SparseAllReduce(MPI_Comm world, int rank, int ranks)
    : world(world), rank(rank), ranks(ranks), cursors(ranks) {}

std::uint64_t SparseAllReduce::bytesSent(const Summands &values, std::size_t nonzeros) const {
  return nonzeros * pairBytes(values) * (ranks - 1);
}

void SparseAllReduce::start(const Summands &values, std::size_t nonzeros, int ticket) {
  Exchange &exchange = exchanges[ticket];
  exchange.values = values;
  exchange.nonzeros = nonzeros;
  // A ramp-up starts with many pairs, whose memory should not outlast it.
  exchange.pairs.resize(nonzeros * pairBytes(values) * ranks);
  exchange.pairs.shrink_to_fit();
  withPairTypes(values, [&]<typename Index, typename Value>() {
    auto *pairs = reinterpret_cast<Pair<Index, Value> *>(exchange.pairs.data());
    collect(values, std::span(pairs + (rank * nonzeros), nonzeros));
  });
  post(exchange);
  underWay.push_back(ticket);
}

/// All ranks post in the same order, in which MPI also matches messages, so one tag serves.
void SparseAllReduce::post(Exchange &exchange) const {
  exchange.requests.clear();
  const std::size_t perRank = exchange.pairs.size() / ranks;
  for (std::size_t done = 0; done < perRank; done += kMaxMessageBytes) {
    const int bytes = static_cast<int>(std::min(kMaxMessageBytes, perRank - done));
    const auto pieceOf = [&](int owner) { return &exchange.pairs[(owner * perRank) + done]; };
    for (int distance = 1; distance < ranks; ++distance) {
      const int peer = (rank + distance) % ranks;
      checkMpi(MPI_Irecv(pieceOf(peer), bytes, MPI_BYTE, peer, kSparseTag, world,
                         &exchange.requests.emplace_back()));
      checkMpi(MPI_Isend(pieceOf(rank), bytes, MPI_BYTE, peer, kSparseTag, world,
                         &exchange.requests.emplace_back()));
    }
  }
}

bool SparseAllReduce::advance() {
  return std::erase_if(underWay, [&](int ticket) { return complete(exchanges.at(ticket)); }) > 0;
}

bool SparseAllReduce::complete(Exchange &exchange) {
  if (!areComplete(exchange.requests))
    return false;
  withPairTypes(exchange.values, [&]<typename Index, typename Value>() {
    addUp(reinterpret_cast<const Pair<Index, Value> *>(exchange.pairs.data()), exchange.nonzeros,
          cursors, exchange.values);
  });
  return true;
}

bool SparseAllReduce::isDone(int ticket) const {
  return std::ranges::find(underWay, ticket) == underWay.end();
}

} // namespace dtc::runtime
