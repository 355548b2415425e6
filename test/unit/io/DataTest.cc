#include "runtime/data/Data.h"
#include "runtime/data/Batches.h"
#include "runtime/data/Shuffle.h"
#include "test/unit/io/Scratch.h"

#include <map>
#include <numeric>

using namespace dtc;
using namespace dtc::runtime;
using namespace dtc::test;
using format::ElementType;
using Integers = std::vector<std::int64_t>;

namespace {

format::InputT makeInput(const char *name, ElementType type, Shape rowShape) {
  format::InputT input;
  input.name = name;
  input.type = type;
  input.row_shape = std::move(rowShape);
  return input;
}

format::DataT makeSpec(format::DataKind kind, std::vector<std::string> files,
                       std::int64_t sequenceLength = 0) {
  format::DataT spec;
  spec.kind = kind;
  spec.files = std::move(files);
  spec.sequence_length = sequenceLength;
  return spec;
}

template <typename Element, typename Rows>
std::vector<Element> readRow(const Rows &rows, const format::InputT &input, std::int64_t row) {
  std::vector<Element> values(elementCount(input.row_shape));
  rows.read(input, row, std::as_writable_bytes(std::span(values)));
  return values;
}

Integers permutation(std::int64_t count, std::uint64_t seed, std::int64_t epoch) {
  Integers order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::transform(order, order.begin(), Shuffle(count, seed, epoch));
  return order;
}

} // namespace

TEST_CASE("a shuffle is a permutation that changes with the seed and the epoch") {
  for (const std::int64_t count : {1, 2, 3, 63, 64, 65, 1000, 4097}) {
    Integers order = permutation(count, 5, 2);
    std::ranges::sort(order);
    CHECK(std::ranges::adjacent_find(order) == order.end());
    CHECK(order.front() == 0);
    CHECK(order.back() == count - 1);
  }
  CHECK(permutation(20, 0, 0) != permutation(20, 0, 1));
  CHECK(permutation(20, 0, 0) != permutation(20, 1, 0));
  // Checkpoints depend on this very order.
  CHECK(permutation(8, 0, 0) == Integers{1, 2, 5, 7, 3, 6, 4, 0});
  const std::int64_t huge = (std::int64_t{1} << 62) + 1;
  CHECK(Shuffle(huge, 0, 0)(huge - 1) < huge);
}

TEST_CASE("a shuffle favours no order") {
  std::map<Integers, int> counts;
  for (int epoch = 0; epoch < 24000; ++epoch)
    ++counts[permutation(4, 0, epoch)];
  CHECK(counts.size() == 24);
  // Four standard deviations.
  for (const auto &[order, count] : counts)
    CHECK(std::abs(count - 1000) < 124);
}

TEST_CASE("rows of text share their ends, and never cross files") {
  const Scratch scratch;
  format::DataT spec = makeSpec(
      format::DataKind::Text,
      {scratch.write("a", "abcdefgh"), scratch.write("b", ""), scratch.write("c", "xyz\xff")}, 3);
  const format::InputT ids = makeInput("input_ids", ElementType::I64, {4});
  const format::InputT labels = makeInput("labels", ElementType::I64, {4});
  const Data data = openData(spec);
  data.check(ids);
  REQUIRE(data.training.rows() == 3);
  CHECK(data.heldOut.rows() == 0);
  CHECK(readRow<std::int64_t>(data.training, ids, 1) == Integers{'d', 'e', 'f', 'g'});
  CHECK(readRow<std::int64_t>(data.training, labels, 2) == Integers{'x', 'y', 'z', 255});
  CHECK(data.training.describe(ids, 2).ends_with("/c, row 0 (bytes 0 to 3)"));
  CHECK_REFUSED(data.check(makeInput("x", ElementType::I64, {4})), "input 'x'");
  CHECK_REFUSED(data.check(makeInput("labels", ElementType::I64, {9})), "takes [9]");

  spec.eval_fraction = 0.6;
  const Data split = openData(spec);
  CHECK(split.training.rows() == 2);
  CHECK(readRow<std::int64_t>(split.heldOut, ids, 0).front() == 'x');
  spec.eval_fraction = 0.3;
  CHECK_REFUSED(openData(spec), "holds out none of the 3 rows");
  spec.eval_fraction = 0;
  spec.eval_files = {scratch / "b"};
  CHECK_REFUSED(openData(spec), "/b: empty or too short");
  spec.sequence_length = 8;
  CHECK_REFUSED(openData(spec), "needs 9 bytes");
}

TEST_CASE("tensors are converted to the inputs' types") {
  const Scratch scratch;
  const format::DataT spec =
      makeSpec(format::DataKind::Tensors,
               {scratch.writeTensors("d",
                                     {{"x", DType::Float64, {2, 2}},
                                      {"y", DType::Int32, {2, 1}},
                                      {"input_ids", DType::UInt8, {3, 2}}},
                                     bytesOf<double>({1, 2, 3, 1e300}) +
                                         bytesOf<std::int32_t>({5, -100}) + "abcdef")});
  const format::InputT x = makeInput("x", ElementType::F32, {2});
  const format::InputT y = makeInput("y", ElementType::I64, {});
  const Data data = openData(spec, {"x", "y"});
  data.check(x);
  data.check(y);
  CHECK(data.training.rows() == 2);
  CHECK(readRow<float>(data.training, x, 0) == std::vector<float>{1, 2});
  CHECK(readRow<std::int64_t>(data.training, y, 1) == Integers{-100});
  CHECK_REFUSED(readRow<float>(data.training, x, 1), "/d, tensor 'x', row 1: the value 1e+300");
  CHECK_REFUSED(data.check(makeInput("x", ElementType::F32, {63})),
                "/d: tensor 'x' has the shape [2, 2], but the model's input 'x' takes [?, 63]");
  CHECK_REFUSED(data.check(makeInput("x", ElementType::I64, {2})), "takes integers");
  CHECK_REFUSED(data.check(makeInput("z", ElementType::F32, {})), "no tensor 'z'");

  const format::InputT labels = makeInput("labels", ElementType::I64, {2});
  CHECK_REFUSED(data.check(labels), "has 3 rows, but 'x' has 2");
  const Data language = openData(spec);
  CHECK(language.rowShape("labels") == Shape{2});
  CHECK(readRow<std::int64_t>(language.training, labels, 2) == Integers{'e', 'f'});
}

TEST_CASE("an epoch's short last batch is a step of its own") {
  const Scratch scratch;
  const Data data = openData(makeSpec(format::DataKind::Text, {scratch.write("a", "012345")}, 1));
  const format::InputT ids = makeInput("input_ids", ElementType::I64, {2});
  const auto next = [&](Batches &batches) {
    batches.advance();
    Integers rows;
    for (std::int64_t row = 0; row < batches.rows(); ++row)
      rows.push_back(readRow<std::int64_t>(batches, ids, row).front() - '0');
    return rows;
  };

  Batches ordered(data.training, 3);
  CHECK(next(ordered) == Integers{0, 1, 2});
  CHECK(next(ordered) == Integers{3, 4});
  CHECK(ordered.epoch() == 1);
  CHECK(next(ordered) == Integers{0, 1, 2});
  CHECK(ordered.epoch() == 2);
  CHECK(ordered.position() == 8);

  Batches shuffled(data.training, 100, 7);
  CHECK(next(shuffled) == permutation(5, 7, 0));
  CHECK(next(shuffled) == permutation(5, 7, 1));
}
