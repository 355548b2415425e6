// Sets of device addresses.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace dtc::standin {

using Address = std::uint64_t;

inline Address addressOf(const void *pointer) { return reinterpret_cast<Address>(pointer); }

struct Range {
  Address begin = 0;
  std::uint64_t bytes = 0;

  Address end() const { return begin + bytes; }
  bool contains(Range other) const {
    return other.begin - begin <= bytes && other.bytes <= end() - other.begin;
  }
  bool overlaps(Range other) const {
    return bytes && other.bytes && begin < other.end() && other.begin < end();
  }
};

class Ranges {
public:
  void add(Range range);
  /// The lowest address that is in both sets.
  std::optional<Address> firstShared(Ranges &other);
  /// Whether an address was added twice.
  bool hasOverlaps();

private:
  void sort();

  std::vector<Range> ranges;
  bool isSorted = true;
};

/// What an operation touched.
struct Footprint {
  Ranges read;
  Ranges written;
};

} // namespace dtc::standin
