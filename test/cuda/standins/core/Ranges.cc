#include "test/cuda/standins/core/Ranges.h"

#include <algorithm>

namespace dtc::standin {

void Ranges::add(Range range) {
  if (range.bytes == 0)
    return;
  if (!ranges.empty() && ranges.back().end() == range.begin) {
    ranges.back().bytes += range.bytes;
    return;
  }
  isSorted = isSorted && (ranges.empty() || ranges.back().begin <= range.begin);
  ranges.push_back(range);
}

void Ranges::sort() {
  if (!isSorted)
    std::sort(ranges.begin(), ranges.end(), [](Range a, Range b) { return a.begin < b.begin; });
  isSorted = true;
}

std::optional<Address> Ranges::firstShared(Ranges &other) {
  sort();
  other.sort();
  auto mine = ranges.begin();
  auto theirs = other.ranges.begin();
  while (mine != ranges.end() && theirs != other.ranges.end()) {
    if (mine->overlaps(*theirs))
      return std::max(mine->begin, theirs->begin);
    ++(mine->end() <= theirs->begin ? mine : theirs);
  }
  return std::nullopt;
}

bool Ranges::hasOverlaps() {
  sort();
  return std::adjacent_find(ranges.begin(), ranges.end(),
                            [](Range a, Range b) { return a.overlaps(b); }) != ranges.end();
}

} // namespace dtc::standin
