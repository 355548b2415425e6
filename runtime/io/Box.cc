#include "runtime/io/Box.h"

#include <algorithm>
#include <bit>
#include <map>

namespace dtc::runtime {

Box boxOf(const Shape &shape) { return {.offset = Shape(shape.size(), 0), .shape = shape}; }

std::optional<Box> intersect(const Box &a, const Box &b) {
  Box shared = a;
  for (std::size_t axis = 0; axis < a.shape.size(); ++axis) {
    shared.offset[axis] = std::max(a.offset[axis], b.offset[axis]);
    shared.shape[axis] = std::min(a.offset[axis] + a.shape[axis], b.offset[axis] + b.shape[axis]) -
                         shared.offset[axis];
    if (shared.shape[axis] <= 0)
      return std::nullopt;
  }
  return shared;
}

Box relativeTo(Box box, const Shape &origin) {
  std::ranges::transform(box.offset, origin, box.offset.begin(), std::minus());
  return box;
}

/// Differenced along every axis, a box is its corners with alternating signs. So the boxes add up
/// to the tensor exactly if their corners do, and no pair has to be compared.
bool tile(const std::vector<Box> &boxes, const Shape &shape) {
  std::map<Shape, std::int64_t> corners;
  const auto add = [&](const Box &box, int sign) {
    for (unsigned far = 0; far < 1U << shape.size(); ++far) {
      Shape corner = box.offset;
      for (std::size_t axis = 0; axis < shape.size(); ++axis)
        corner[axis] += (far >> axis & 1U) != 0 ? box.shape[axis] : 0;
      corners[corner] += std::popcount(far) % 2 == 0 ? sign : -sign;
    }
  };
  add(boxOf(shape), -1);
  for (const Box &box : boxes)
    add(box, 1);
  return std::ranges::all_of(corners, [](const auto &corner) { return corner.second == 0; });
}

void forEachRun(const Box &box, const Shape &shape,
                const std::function<void(std::int64_t, std::int64_t)> &visit) {
  const std::int64_t elements = elementCount(box.shape);
  // A run takes in the whole axes at the end, and one more.
  std::int64_t length = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    length *= box.shape[axis];
    if (box.shape[axis] != shape[axis])
      break;
  }
  for (std::int64_t done = 0; done < elements; done += length) {
    std::int64_t first = 0;
    std::int64_t rest = done;
    std::int64_t stride = 1;
    for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
      first += (box.offset[axis] + (rest % box.shape[axis])) * stride;
      rest /= box.shape[axis];
    }
    visit(first, length);
  }
}

void forEachBoxOfRun(const Shape &shape, std::int64_t first, std::int64_t count,
                     const std::function<void(const Box &)> &visit) {
  while (count > 0) {
    // From the last axis on, the box grows for as long as it has whole axes.
    Box box = boxOf(shape);
    std::int64_t rest = first;
    std::int64_t length = 1;
    bool grows = true;
    for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
      box.offset[axis] = rest % shape[axis];
      box.shape[axis] = grows ? std::min(shape[axis] - box.offset[axis], count / length) : 1;
      grows = grows && box.shape[axis] == shape[axis];
      length *= box.shape[axis];
    }
    visit(box);
    first += length;
    count -= length;
  }
}

} // namespace dtc::runtime
