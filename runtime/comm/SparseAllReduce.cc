#include "runtime/comm/SparseAllReduce.h"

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
  return withFloatType(values.type, [&]<typename Value>() {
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
    if (!isZeroTerm(elements[index]))
      *pair++ = {index, elements[index]};
  std::fill(pair, pairs.end(), Pair<Index, Value>{static_cast<Index>(values.count), {}});
}

/// Overwrites `values` with the sums, which are made a window at a time.
template <typename Index, typename Value>
void addUp(const Pair<Index, Value> *pairs, std::size_t perRank, std::span<std::size_t> cursors,
           const Summands &values) {
  std::ranges::fill(cursors, 0);
  std::array<Total<Value>, 2048> sums;
  for (std::size_t begin = 0; begin < values.count; begin += sums.size()) {
    const std::size_t end = std::min(begin + sums.size(), values.count);
    sums.fill(0);
    for (std::size_t sender = 0; sender < cursors.size(); ++sender) {
      const Pair<Index, Value> *sent = pairs + (sender * perRank);
      for (std::size_t &next = cursors[sender]; next < perRank && sent[next].index < end; ++next)
        sums[sent[next].index - begin] += toTotal(sent[next].value);
    }
    std::transform(sums.begin(), sums.begin() + (end - begin),
                   static_cast<Value *>(values.data) + begin, fromTotal<Value>);
  }
}

} // namespace

std::uint64_t SparseAllReduce::bytesSent(const Group &group, const Summands &values,
                                         std::size_t nonzeros) {
  return nonzeros * pairBytes(values) * (group.size() - 1);
}

void SparseAllReduce::start(const Group &group, const Summands &summands, std::size_t limit,
                            Requests &requests) {
  values = summands;
  nonzeros = limit;
  cursors.resize(group.size());
  const std::size_t perMember = nonzeros * pairBytes(values);
  // A ramp-up starts with many pairs, whose memory should not outlast it.
  pairs.resize(perMember * group.size());
  pairs.shrink_to_fit();
  const auto pairsOf = [&](int member) {
    return std::span(pairs).subspan(member * perMember, perMember);
  };
  withPairTypes(values, [&]<typename Index, typename Value>() {
    auto *own = reinterpret_cast<Pair<Index, Value> *>(pairsOf(group.member).data());
    collect(values, std::span(own, nonzeros));
  });
  group.forEachPeer([&](int member, int rank) {
    requests.receive(rank, kSparseTag, pairsOf(member));
    requests.send(rank, kSparseTag, pairsOf(group.member));
  });
}

void SparseAllReduce::finish() {
  withPairTypes(values, [&]<typename Index, typename Value>() {
    addUp(reinterpret_cast<const Pair<Index, Value> *>(pairs.data()), nonzeros, cursors, values);
  });
}

} // namespace dtc::runtime
