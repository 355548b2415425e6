#include "runtime/aoa/Aoa.h"
#include "test/unit/io/Scratch.h"

#include <format>
#include <numeric>
#include <random>

using namespace dtc;
using namespace dtc::runtime;
using namespace dtc::test;

namespace {

struct Sources {
  Sources() {
    add("a", {2, 3}, 0);
    add("b", {2, 1}, 10);
    add("q", {1, 4}, 0);
    add("k", {1, 2}, 10);
    add("v", {1, 2}, 20);
    for (const int id : {1, 2, 10}) {
      add(std::format("l.{}.w", id), {1}, id);
      add(std::format("l.{}.e.{}", id, 0), {1}, 100 + id);
    }
    add("l.2.e.1", {1}, 202);
  }

  void add(const std::string &name, const Shape &shape, int first) {
    std::vector<float> &own = values[name];
    own.resize(elementCount(shape));
    std::iota(own.begin(), own.end(), first);
    tensors[name] = borrowed({own, shape});
  }

  /// What is left that was not there before, as "name [shape] elements; ...".
  std::string results(std::string_view text, const std::vector<std::string> &model = {}) const {
    std::string shown;
    for (const auto &[name, named] : aoa::apply(text, "map", tensors, model).tensors) {
      if (named.isConsumed || named.depth == 0)
        continue;
      shown +=
          std::format("{}{} {}", shown.empty() ? "" : "; ", name, toString(named.tensor.shape));
      stream(cast(named.tensor, DType::Float32, name), [&](std::span<std::byte> chunk) {
        for (const float value : elementsOf<float>(chunk))
          shown += std::format(" {}", value);
      });
    }
    return shown;
  }

  std::map<std::string, std::vector<float>> values;
  LazyTensors tensors;
};

constexpr std::string_view kHeads = ", num_heads=4, num_key_value_groups=2";

const std::vector<std::pair<std::string, std::string>> kExamples = {
    {"b -> c", "c [2, 1] 10 11"},
    {"a, b -> c, axis=1", "c [2, 4] 0 1 2 10 3 4 5 11"},
    {"a -> c, d, e, axis = 1", "c [2, 1] 0 3; d [2, 1] 1 4; e [2, 1] 2 5"},
    {"a -> a, permute='[]'", "a [3, 2] 0 3 1 4 2 5"},
    {"a -> c, reshape=\"[3,1, 2]\" c -> c, permute='[2,0,1]'", "c [2, 3, 1] 0 2 4 1 3 5"},
    {"a^T, b^T -> c, axis=0b -> d", "c [4, 2] 0 3 1 4 2 5 10 11; d [2, 1] 10 11"},
    {"\xEF\xBB\xBF# note\r\n\r\nb -> c # note\r\nc -> d\r\n", "d [2, 1] 10 11"},
    {"b -> c\nc -> _", ""},
    {"a -> w[4:6], axis=0\nw_5, w_4 -> c, axis=0", "c [2, 3] 3 4 5 0 1 2"},
    {"l.*.w -> c, axis=0", "c [3] 1 2 10"},
    {"l.$LAYER_ID.w -> m$LAYER_ID", "m1 [1] 1; m10 [1] 10; m2 [1] 2"},
    {"l.$LAYER_ID_OFFSET.w -> l.$LAYER_ID_OFFSET.w", "l.0.w [1] 1; l.1.w [1] 2; l.9.w [1] 10"},
    {"l.$LAYER_ID.e.$EXPERT_ID -> m$EXPERT_ID.$LAYER_ID",
     "m0.1 [1] 101; m0.10 [1] 110; m0.2 [1] 102; m1.2 [1] 202"},
    {"l.$LAYER_ID.e.* -> m$LAYER_ID, axis=0", "m1 [1] 101; m10 [1] 110; m2 [2] 102 202"},
    {std::format("q, k, v -> w, fused_qkv{}", kHeads), "w [1, 8] 0 1 10 20 2 3 11 21"},
    {std::format("q, k, v -> w, fused_qkv{0} w -> x, y, z, fused_qkv{0}", kHeads),
     "x [1, 4] 0 1 2 3; y [1, 2] 10 11; z [1, 2] 20 21"},
    {std::format("q, k, v -> w, fused_qkv_old{0} w -> w2, fused_qkv_old{0}", kHeads),
     "w2 [1, 8] 0 1 2 3 10 11 20 21"},
    {"k, v -> w, fused_ffn", "w [1, 4] 10 11 20 21"},
    {"b -> gate, up, fused_ffn, axis=0", "gate [1, 1] 10; up [1, 1] 11"}};

} // namespace

TEST_CASE_METHOD(Sources, "each form of AOA statement does what it says") {
  for (const auto &[text, expected] : kExamples)
    CHECK(results(text) == expected);
}

TEST_CASE_METHOD(Sources, "a cast is remembered, and a tensor that is used is consumed") {
  const auto outcome = aoa::apply("a -> a, dtype='bfloat16'\na^T -> c\nb -> _", "map", tensors);
  CHECK(outcome.tensors.at("c").tensor.type == DType::BFloat16);
  CHECK(outcome.tensors.at("c").isCast);
  CHECK(outcome.tensors.at("a").isConsumed);
  CHECK(!outcome.tensors.contains("b"));
  CHECK(!outcome.tensors.at("q").isCast);
}

TEST_CASE_METHOD(Sources, "on load, the right side may range over the model's names") {
  const std::vector<std::string> model = {"r.10", "r.9", "new.0", "new.1"};
  CHECK(results("b -> r.*, axis=0", model) == "r.10 [1, 1] 11; r.9 [1, 1] 10");
  CHECK(aoa::apply("_ -> new.$LAYER_ID", "map", tensors, model).sourceless ==
        std::set<std::string>{"new.0", "new.1"});
  CHECK_REFUSED(results("_ -> other", model), "map:1:6: the model has no parameter 'other'");
}

TEST_CASE_METHOD(Sources, "a bad AOA statement is shown, with its column") {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"a -> c\nb -> d z -> e", "map:2:8: there is no tensor 'z', in `z -> e`"},
      {"a => c", "map:1:3: expected ',' or '->', in `a => c`"},
      {"a,\nb -> c", "map:1:3: expected a name"},
      {"a -> c, axis=-1", "map:1:14: expected a whole number"},
      {"a -> c, dtype='float16", "map:1:23: expected the closing quote"},
      {"a, b -> c, d, axis=0", "map:1:12: only one side"},
      {"a, b -> c", "'axis' is missing"},
      {"a, b -> c, axis=0", "map:1:4: 'b' is float32 [2, 1], which does not join"},
      {"b -> b, dtype='float16' a, b -> c, axis=1", "'b' is float16 [2, 1], which does not join"},
      {"a, b -> c, axis=2", "has no axis 2"},
      {"a, b -> c, axis=1, dtype='float16'", "map:1:20: 'dtype' does not go with axis"},
      {"a -> c, d, axis=1", "does not divide into 2"},
      {"a -> c, c, axis=0", "map:1:9: 'c' is repeated"},
      {"a -> c, axes=1", "map:1:9: unknown attribute 'axes'"},
      {"a -> c, dtype='int8'", "'dtype' takes 'float32'"},
      {"a -> c, dtype='float16', permute='[]'", "map:1:26: use a statement for each"},
      {"a -> c, permute='[0,0]'", "each of its axes once"},
      {"a -> c, permute=1", "takes a list in quotes"},
      {"a -> c, reshape='[5]'", "other elements than [5]"},
      {"a -> c, reshape='[9223372036854775807, 6]'", "map:1:9: the shape"},
      {"a -> c, reshape='[0, 4294967296, 4294967296]'", "more than 2^63 elements, in"},
      {"a -> c^T", "map:1:6: '^T' belongs on the left"},
      {"_ -> c", "only model.aoa"},
      {"a -> c.*, axis=0", "only model.aoa"},
      {"a -> _, c", "stands alone"},
      {"l.$LAYER_ID.w -> c", "map:1:18: 'c' must have the same placeholders"},
      {"m.$LAYER_ID -> n.$LAYER_ID", "matches no tensor"},
      {"l.1.e.$LAYER_ID_OFFSET -> n.$LAYER_ID_OFFSET", "below 0"},
      {"a -> c[0:99999], axis=0", "a range of 1 to"},
      {"q, k, v -> w, fused_qkv, num_heads=4, num_key_value_groups=3", "must divide"},
      {"q, k, v -> w, fused_qkv, num_heads=2, num_key_value_groups=2", "but needs 4 along axis 1"},
      {"k, v -> w, fused_qkv, num_heads=2, num_key_value_groups=2", "needs 3 names"}};
  for (const auto &[text, message] : cases)
    CHECK_REFUSED(results(text), message);
}

TEST_CASE_METHOD(Sources, "mangled AOA gives tensors that can be read, or an InputError") {
  std::mt19937 engine(1);
  const auto anyExample = [&] { return kExamples[engine() % kExamples.size()].first; };
  int accepted = 0;
  for (int draw = 0; draw < 5000; ++draw) {
    std::string text = anyExample() + '\n' + anyExample();
    const std::string other = anyExample();
    text.replace(engine() % text.size(), engine() % 4, other, engine() % other.size(),
                 engine() % 4);
    try {
      results(text);
      ++accepted;
    } catch (const InputError &error) {
      REQUIRE(std::string_view(error.what()).starts_with("map:"));
    }
  }
  CHECK(accepted > 100);
}
