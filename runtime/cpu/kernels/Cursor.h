// Steps through the places and taps of a Walk.
#pragma once

#include "runtime/cpu/kernels/Simd.h"
#include "runtime/cpu/kernels/Windows.h"

#include <algorithm>

namespace dtc::runtime::DTC_ISA {

struct Tap {
  /// From the window's first tap: along each axis, and in pixels.
  std::array<std::int64_t, 3> shift;
  std::int64_t pixels;
  /// Its number in the walk, and in the weight.
  std::int64_t index;
  std::int64_t weightTap;
};

inline Tap tapAt(const Walk &walk, std::int64_t index) {
  Tap tap = {.index = index, .weightTap = walk.firstWeightTap};
  std::int64_t pixelStride = 1;
  for (int i = 2; i >= 0; --i) {
    const Walk::Axis &axis = walk.axes[i];
    tap.shift[i] = index % axis.taps * axis.tapStep;
    tap.pixels += tap.shift[i] * pixelStride;
    tap.weightTap += index % axis.taps * axis.weightStride;
    pixelStride *= axis.sources;
    index /= axis.taps;
  }
  return tap;
}

class Cursor {
public:
  Cursor(const Walk &walk, std::int64_t place) : walk(walk) {
    for (int i = 2; i >= 0; --i) {
      at[i] = place % walk.axes[i].places;
      place /= walk.axes[i].places;
    }
    row = place;
    startLine();
  }

  [[gnu::always_inline]] void advance() {
    const Walk::Axis &last = walk.axes[2];
    if (++at[2] == last.places)
      return nextLine();
    start[2] += last.step;
    source += last.step;
    target += last.targetStride;
  }

  /// Whether the tap, or every tap, lies within the source.
  [[gnu::always_inline]] bool reaches(const Tap &tap) const {
    return holds(0, tap.shift[0]) && holds(1, tap.shift[1]) && holds(2, tap.shift[2]);
  }
  [[gnu::always_inline]] bool isInside() const { return isLineInside && holdsAll(2); }

  /// How many taps of another walk lie within its sources, at this place. None may lie before them.
  std::int64_t countTapsOf(const Walk &other) const {
    std::int64_t count = 1;
    for (int i = 0; i < 3; ++i) {
      const Walk::Axis &axis = other.axes[i];
      count *= std::clamp<std::int64_t>(
          divideUp(axis.sources - axis.origin - (at[i] * axis.step), axis.tapStep), 0, axis.taps);
    }
    return count;
  }

  /// The pixel of the window's first tap, which may lie outside.
  std::int64_t source = 0;
  std::int64_t target = 0;

private:
  [[gnu::always_inline]] bool holds(int i, std::int64_t shift) const {
    return static_cast<std::uint64_t>(start[i] + shift) <
           static_cast<std::uint64_t>(walk.axes[i].sources);
  }
  [[gnu::always_inline]] bool holdsAll(int i) const {
    return holds(i, 0) && holds(i, (walk.axes[i].taps - 1) * walk.axes[i].tapStep);
  }

  void nextLine() {
    at[2] = 0;
    int i = 1;
    while (i >= 0 && ++at[i] == walk.axes[i].places)
      at[i--] = 0;
    row += i < 0 ? 1 : 0;
    startLine();
  }

  void startLine() {
    source = row;
    target = walk.firstTarget + (row * walk.targetsPerRow);
    for (int i = 0; i < 3; ++i) {
      const Walk::Axis &axis = walk.axes[i];
      start[i] = axis.origin + (at[i] * axis.step);
      source = (source * axis.sources) + start[i];
      target += at[i] * axis.targetStride;
    }
    isLineInside = holdsAll(0) && holdsAll(1);
  }

  const Walk &walk;
  std::int64_t row = 0;
  std::array<std::int64_t, 3> at = {};
  std::array<std::int64_t, 3> start = {};
  bool isLineInside = false;
};

} // namespace dtc::runtime::DTC_ISA
