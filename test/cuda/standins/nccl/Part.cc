#include "test/cuda/standins/nccl/Part.h"

#include "test/cuda/standins/core/Floats.h"

#include <cstring>

namespace dtc::standin::nccl {
namespace {

struct Element {
  const char *name;
  std::uint64_t bytes;
};

constexpr Element kElements[] = {{"int8", 1},    {"uint8", 1},   {"int32", 4},   {"uint32", 4},
                                 {"int64", 8},   {"uint64", 8},  {"float16", 2}, {"float32", 4},
                                 {"float64", 8}, {"bfloat16", 2}};
constexpr const char *kReductionNames[] = {"sum", "product", "max", "min", "average"};
constexpr const char *kKindNames[] = {"an all-reduce", "a reduce",    "a reduce-scatter",
                                      "an all-gather", "a broadcast", "a transfer",
                                      "a transfer"};

template <typename T>
T combined(T a, T b, ncclRedOp_t reduction) {
  // As on the device, max and min lose a NaN.
  if (reduction == ncclMax)
    return a > b || std::isnan(b) ? a : b;
  if (reduction == ncclMin)
    return a < b || std::isnan(b) ? a : b;
  using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  const Wrapping x = Wrapping{1} * a;
  return static_cast<T>(reduction == ncclProd ? x * b : x + b);
}

/// Combines one element into `total`, and divides that by `divisor`.
using Hop = void (*)(void *total, const void *term, ncclRedOp_t reduction, int divisor);

template <typename T>
void hop(void *total, const void *term, ncclRedOp_t reduction, int divisor) {
  T &value = *static_cast<T *>(total);
  value = combined(value, *static_cast<const T *>(term), reduction) / static_cast<T>(divisor);
}

/// Rounds at each hop.
template <Half Format>
void halfHop(void *total, const void *term, ncclRedOp_t reduction, int divisor) {
  auto &value = *static_cast<std::uint16_t *>(total);
  const double other = widen(*static_cast<const std::uint16_t *>(term), Format);
  value = narrow(combined<double>(widen(value, Format), other, reduction) / divisor, Format);
}

constexpr Hop kHops[] = {hop<std::int8_t>,   hop<std::uint8_t>, hop<std::int32_t>,
                         hop<std::uint32_t>, hop<std::int64_t>, hop<std::uint64_t>,
                         halfHop<Half::F16>, hop<float>,        hop<double>,
                         halfHop<Half::BF16>};

/// As on a ring, each share of the elements starts at another rank. So an element's bits depend on
/// where it is in the message.
void reduce(const Part &part, const Exchange &exchange, std::size_t first, std::byte *result) {
  const int ranks = part.communicator->size();
  const std::uint64_t width = kElements[part.type].bytes;
  const std::uint64_t whole = part.source().bytes / width;
  const std::uint64_t skipped =
      part.kind == Part::ReduceScatter ? part.communicator->rank * part.count : 0;
  for (std::uint64_t i = skipped; i < skipped + part.count; ++i, result += width) {
    const auto term = [&](int step) {
      return &exchange.received(first + (i * ranks / whole + 1 + step) % ranks)[i * width];
    };
    std::memcpy(result, term(0), width);
    for (int step = 1; step < ranks; ++step)
      kHops[part.type](result, term(step), part.reduction,
                       part.reduction == ncclAvg && step == ranks - 1 ? ranks : 1);
  }
}

} // namespace

Range Part::source() const {
  if (kind == Receive || (kind == Broadcast && communicator->rank != other))
    return {};
  const std::uint64_t shares = kind == ReduceScatter ? communicator->size() : 1;
  return {addressOf(send), shares * count * kElements[type].bytes};
}

Range Part::target() const {
  if (kind == Send || (kind == Reduce && communicator->rank != other))
    return {};
  const std::uint64_t shares = kind == AllGather ? communicator->size() : 1;
  return {addressOf(receive), shares * count * kElements[type].bytes};
}

std::string Part::signature() const {
  std::string text = join({kKindNames[kind], " of ", count, " ", kElements[type].name});
  if (kind <= ReduceScatter)
    text += join({" by ", kReductionNames[reduction]});
  if (kind == Reduce || kind == Broadcast)
    text += join({" with root ", other});
  return graphToken ? text + " in a graph" : text;
}

std::string Part::description() const {
  if (isTransfer())
    return join({signature(), kind == Send ? " to rank " : " from rank ", other});
  return join({signature(), " among ", communicator->size()});
}

void Part::check(const Memory &memory) const {
  require(type < std::size(kElements) && reduction < std::size(kReductionNames), "not-simulated",
          {"that type or reduction"});
  require(other >= 0 && other < communicator->size(), "nccl-rank",
          {"the communicator has no rank ", other});
  require(!communicator->isFinalized, "handle", {"the communicator was finalized"});
  const Range from = source();
  const Range to = target();
  memory.requireMapped(from, "the send buffer");
  memory.requireMapped(to, "the receive buffer");
  require((from.begin | to.begin) % kElements[type].bytes == 0, "alignment",
          {"a buffer is not aligned to its type"});

  const std::uint64_t own = communicator->rank * count * kElements[type].bytes;
  const bool isInPlace =
      from.begin + (kind == ReduceScatter ? own : 0) == to.begin + (kind == AllGather ? own : 0);
  require(isInPlace || !from.overlaps(to), "overlap",
          {"the buffers overlap, and not as in place requires"});
}

std::size_t Part::start(Exchange &exchange, Memory &memory) const {
  const std::span<const std::byte> bytes(memory.bytesAt(source()), source().bytes);
  if (isTransfer())
    return communicator->pair(exchange, Channel::Transfer, kind == Send, other, signature(), bytes);
  return communicator->share(exchange, Channel::Collective, signature(), bytes);
}

void Part::finish(const Exchange &exchange, std::size_t first, Memory &memory) const {
  std::byte *result = memory.bytesAt(target());
  if (!result)
    return;
  if (kind <= ReduceScatter) {
    reduce(*this, exchange, first, result);
    return;
  }
  // Of a broadcast's posts, only the root's holds anything.
  const int posts = kind == Receive ? 1 : communicator->size();
  for (int i = 0; i < posts; ++i)
    result =
        std::copy(exchange.received(first + i).begin(), exchange.received(first + i).end(), result);
}

} // namespace dtc::standin::nccl
