#include "runtime/io/LazyTensor.h"
#include "test/unit/io/Scratch.h"

#include <numeric>
#include <random>

using namespace dtc;
using namespace dtc::runtime;
using namespace dtc::test;
using Indices = std::vector<std::int64_t>;

namespace {

struct Dice {
  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(engine() % limit); }

  Shape shape() {
    Shape sizes(below(5));
    std::ranges::generate(sizes, [&] { return 1 + below(4); });
    return sizes;
  }

  Box boxIn(const Shape &shape) {
    Box box;
    for (const std::int64_t size : shape) {
      box.offset.push_back(below(size));
      box.shape.push_back(1 + below(size - box.offset.back()));
    }
    return box;
  }

  std::mt19937 engine{1};
};

/// The place of each of the box's elements, given how far a step along each axis goes.
Indices placesOf(const Box &box, const Shape &strides) {
  Indices places = {0};
  for (std::size_t axis = 0; axis < strides.size(); ++axis)
    for (const std::int64_t outer : std::exchange(places, {}))
      for (std::int64_t index = 0; index < box.shape[axis]; ++index)
        places.push_back(outer + ((box.offset[axis] + index) * strides[axis]));
  return places;
}

Shape stridesOf(const Shape &shape) {
  Shape strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), std::int64_t{1},
                      std::multiplies());
  return strides;
}

Indices read(const LazyTensor &tensor, const Box &box) {
  Indices values(elementCount(box.shape), -1);
  tensor.read(box, std::as_writable_bytes(std::span(values)));
  return values;
}

} // namespace

TEST_CASE_METHOD(Dice, "any box of a lazy tensor holds what indexing would give") {
  for (int draw = 0; draw < 300; ++draw) {
    const Shape sizes = shape();
    const Indices counting = placesOf(boxOf(sizes), stridesOf(sizes));
    const LazyTensor tensor = borrowed({counting, sizes});
    const Box box = boxIn(sizes);
    CAPTURE(sizes, box.offset, box.shape);
    const Indices inBox = placesOf(box, stridesOf(sizes));
    CHECK(read(tensor, box) == inBox);
    CHECK(read(slice(tensor, box), boxOf(box.shape)) == inBox);

    Indices alone(counting.size());
    for (const std::int64_t place : inBox)
      alone[place] = place;
    const Box other = boxIn(sizes);
    CHECK(read(assemble(tensor.type, sizes, {{box.offset, slice(tensor, box)}}), other) ==
          read(borrowed({alone, sizes}), other));

    Indices order(sizes.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, engine);
    const LazyTensor permuted = permute(tensor, order);
    Shape strides;
    for (const std::int64_t axis : order)
      strides.push_back(stridesOf(sizes)[axis]);
    const Box turned = boxIn(permuted.shape);
    CHECK(read(permuted, turned) == placesOf(turned, strides));
    CHECK(read(reshape(tensor, permuted.shape), turned) ==
          placesOf(turned, stridesOf(permuted.shape)));
  }
}

TEST_CASE_METHOD(Dice, "boxes tile a tensor only if each element is in exactly one") {
  int tilings = 0;
  for (int draw = 0; draw < 3000; ++draw) {
    const Shape sizes = {1 + below(2), 1 + below(3)};
    std::vector<Box> boxes(below(4));
    Indices uses(elementCount(sizes));
    for (Box &box : boxes)
      for (const std::int64_t place : placesOf(box = boxIn(sizes), stridesOf(sizes)))
        ++uses[place];
    const bool isTiling = uses == Indices(uses.size(), 1);
    CHECK(tile(boxes, sizes) == isTiling);
    tilings += isTiling && boxes.size() > 1 ? 1 : 0;
  }
  CHECK(tilings > 20);
}

TEST_CASE("a large tensor is streamed in order, a small share at a time") {
  const Shape shape = {3, 7, 20'011};
  const Indices counting = placesOf(boxOf(shape), stridesOf(shape));
  Indices streamed;
  stream(borrowed({counting, shape}), [&](std::span<std::byte> chunk) {
    CHECK(chunk.size() <= kChunkBytes);
    std::ranges::copy(elementsOf<std::int64_t>(chunk), std::back_inserter(streamed));
  });
  CHECK((streamed == counting));
}
