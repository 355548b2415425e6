#include "runtime/cpu/Transport.h"

#include "dtc/Error.h"
#include "runtime/format/Sizes.h"

#include <format>
#include <utility>

namespace dtc::runtime {
namespace {

std::size_t sizeOf(const format::Extent &extent, const format::Slot &slot) {
  return format::resolve(extent, slot);
}

/// A sparse exchange would silently lose the rest.
void checkNonzeros(const Summands &values, std::int64_t limit) {
  if (const std::size_t nonzeros = countNonzeros(values); std::cmp_greater(nonzeros, limit))
    throw Error(std::format("a sparse all-reduce has room for {} values, but {} are not zero",
                            limit, nonzeros));
}

} // namespace

void Transport::start(const format::AllReduceT &allReduce, const format::Slot &slot) {
  const Group &group = groups.along(allReduce.axis, allReduce.among);
  if (group.member < 0)
    return;
  const Summands values = {arena.at<std::byte>(allReduce.offset), sizeOf(allReduce.count, slot),
                           format::toDType(allReduce.type)};
  std::optional<std::size_t> nonzeros;
  if (allReduce.nonzeros >= 0) {
    const auto limit = arena.read<std::int64_t>(allReduce.nonzeros);
    checkNonzeros(values, limit);
    nonzeros = limit;
  }
  communicator.startAllReduce(group, values, allReduce.max ? Reduction::Max : Reduction::Sum,
                              allReduce.ticket, nonzeros);
}

void Transport::start(const format::CollectiveT &collective, const format::Slot &slot) {
  const Group &group = groups.along(collective.axis);
  segments.clear();
  for (const format::Segment &segment : collective.segments)
    segments.push_back({.piece = arena.at<std::byte>(segment.piece()),
                        .whole = arena.at<std::byte>(segment.whole()),
                        .runs = sizeOf(segment.runs(), slot),
                        .runBytes = segment.run_length() * format::byteWidth(collective.type)});
  switch (collective.kind) {
  case format::CollectiveKind::AllGather:
    return communicator.startAllGather(group, segments, collective.ticket);
  case format::CollectiveKind::ReduceScatter:
    return communicator.startReduceScatter(group, segments, format::toDType(collective.type),
                                           collective.ticket);
  case format::CollectiveKind::Take:
    for (const Segment &segment : segments)
      takePiece(segment, group.member, group.size());
  }
}

void Transport::start(const format::ExchangeT &exchange, std::span<const format::Slot> slots) {
  messages.clear();
  for (const format::Transfer &transfer : exchange.transfers) {
    const format::Slot slot = transfer.slot() < 0 ? format::Slot() : slots[transfer.slot()];
    if (transfer.slot() < 0 || slot.rows > 0)
      messages.push_back(
          {.isSend = transfer.send(),
           .peer = groups.peerInStage(transfer.peer()),
           .bytes = {arena.at<std::byte>(transfer.offset()), sizeOf(transfer.bytes(), slot)}});
  }
  communicator.startExchange(messages, exchange.ticket);
}

} // namespace dtc::runtime
