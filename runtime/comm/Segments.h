// A tensor that is dealt out to a group of ranks.
#pragma once

#include <cstddef>

namespace dtc::runtime {

/// A contiguous whole [runs, members, runBytes], and one member's contiguous piece [runs,
/// runBytes].
struct Segment {
  std::byte *piece = nullptr;
  std::byte *whole = nullptr;
  std::size_t runs = 0;
  std::size_t runBytes = 0;

  std::size_t pieceBytes() const { return runs * runBytes; }
};

/// Copies the runs of `member` from the whole to the piece.
void takePiece(const Segment &segment, int member, int members);
/// Copies them from the piece to the whole.
void placePiece(const Segment &segment, int member, int members);

} // namespace dtc::runtime
