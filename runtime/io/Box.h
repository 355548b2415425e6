// Rectangular parts of row-major tensors. Everything here counts elements.
#pragma once

#include "dtc/Tensor.h"

#include <functional>
#include <optional>

namespace dtc::runtime {

inline constexpr std::size_t kMaxAxes = 8;

struct Box {
  Shape offset;
  Shape shape;

  bool operator==(const Box &) const = default;
};

/// All of a tensor.
Box boxOf(const Shape &shape);
/// Nothing if they share no element.
std::optional<Box> intersect(const Box &a, const Box &b);
/// The box as seen from `origin`.
Box relativeTo(Box box, const Shape &origin);

/// Whether the boxes hold each element of a tensor exactly once. It has at most kMaxAxes.
bool tile(const std::vector<Box> &boxes, const Shape &shape);

// Each of these visits in row-major order.

/// The longest stretches of `box` that are contiguous in a tensor of `shape`.
void forEachRun(const Box &box, const Shape &shape,
                const std::function<void(std::int64_t first, std::int64_t count)> &visit);
/// The reverse: the few boxes that make up one contiguous stretch.
void forEachBoxOfRun(const Shape &shape, std::int64_t first, std::int64_t count,
                     const std::function<void(const Box &)> &visit);

} // namespace dtc::runtime
