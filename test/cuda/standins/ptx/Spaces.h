// The memory that a launch sees. Each access is checked for space, bounds, alignment and races.
#pragma once

#include "test/cuda/standins/ptx/Launch.h"
#include "test/cuda/standins/ptx/Ordering.h"
#include "test/cuda/standins/ptx/Warp.h"

namespace dtc::standin::ptx {

enum class Access : std::uint8_t {
  Read,
  /// Through the cache that does not see the kernel's own writes.
  ReadOnly,
  Write,
  Atomic,
  /// The start and the end of a cp.async. Nothing may touch its target in between.
  Depart,
  Land,
};

class Spaces {
public:
  Spaces(const Launch &launch, Memory &memory);

  void startBlock();
  /// Checks an access of a power of two of bytes, and returns where they are. A write may give its
  /// `value`, since threads may store the same to global memory.
  std::byte *access(const Warp &warp, unsigned lane, Space space, Range range, Access access,
                    const void *value = nullptr);
  void report(Footprint &footprint) const;

  Ordering ordering;

private:
  /// One byte's history.
  struct Cell {
    Stamp writer = 0;
    Stamp reader = 0;
    /// The farthest reader that is not ordered before the last one.
    Stamp otherReader = 0;

    bool operator==(const Cell &) const = default;
  };

  static constexpr std::uint64_t kPageBytes = 256;
  using Page = std::array<Cell, kPageBytes>;

  struct CachedPage {
    /// The part of the page that is allocated.
    Range range;
    std::byte *data = nullptr;
    Cell *cells = nullptr;
  };

  struct Place {
    std::byte *data = nullptr;
    /// Null in a space that threads do not share.
    Cell *cells = nullptr;
  };

  struct Request {
    const Warp &warp;
    unsigned lane;
    Space space;
    Range range;
    Access access;
  };

  Place locate(const Request &request);
  Place locateShared(const Request &request);
  Place locateGlobal(const Request &request);
  void cachePage(const Request &request, CachedPage &cached);
  /// Sets `isSpoiled` if a read comes too soon after a write.
  Cell update(const Request &request, Cell cell, bool changesNothing, bool &isSpoiled) const;
  [[noreturn]] void failRace(const Request &request, Stamp other, const char *verb) const;
  [[noreturn]] void fail(const Request &request, std::string_view rule, Pieces message) const;

  Memory &memory;
  bool refusesRacyReads;
  alignas(16) std::array<std::byte, 16> spoiled{};
  std::vector<std::byte> arguments;
  std::uint64_t localBytes;
  std::vector<std::byte> local;

  /// For each window, its addresses and where they start in `shared`.
  std::vector<std::pair<Range, std::size_t>> windows;
  std::vector<std::byte> shared;
  std::vector<Cell> sharedCells;

  std::map<Address, Page *> pages;
  std::array<CachedPage, 256> cache;
};

} // namespace dtc::standin::ptx
