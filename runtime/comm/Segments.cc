#include "runtime/comm/Segments.h"

#include <cstring>
#include <type_traits>

namespace dtc::runtime {
namespace {

template <std::size_t Bytes>
constexpr std::integral_constant<std::size_t, Bytes> kKnown;

void copyRuns(const Segment &segment, const std::byte *from, std::size_t fromStride, std::byte *to,
              std::size_t toStride) {
  const auto copy = [&, runs = segment.runs](auto bytes) {
    for (std::size_t run = 0; run < runs; ++run)
      std::memcpy(to + (run * toStride), from + (run * fromStride), bytes);
  };
  // A short run of a known length is one instruction rather than a call.
  switch (segment.runBytes) {
  case 0:
    return;
  case 2:
    return copy(kKnown<2>);
  case 4:
    return copy(kKnown<4>);
  case 8:
    return copy(kKnown<8>);
  case 16:
    return copy(kKnown<16>);
  default:
    return copy(segment.runBytes);
  }
}

} // namespace

void takePiece(const Segment &segment, int member, int members) {
  copyRuns(segment, segment.whole + (member * segment.runBytes), members * segment.runBytes,
           segment.piece, segment.runBytes);
}

void placePiece(const Segment &segment, int member, int members) {
  copyRuns(segment, segment.piece, segment.runBytes, segment.whole + (member * segment.runBytes),
           members * segment.runBytes);
}

} // namespace dtc::runtime
