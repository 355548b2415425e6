#include "dtc/Compile.h"
#include "dtc/Trainer.h"
#include "test/unit/io/Scratch.h"

#include <catch2/catch_approx.hpp>
#include <catch2/generators/catch_generators.hpp>

namespace dtc::test {
namespace {

using Catch::Approx;
using Catch::Matchers::ContainsSubstring;

Value isSmall(const Values &carried) { return less(sum(carried.front()), 10); }

Values unchanged(const Values &carried) { return carried; }

TEST_CASE("A branch inside a loop is trained through the trips that the data asks for") {
  ModelBuilder builder;
  const Value x = builder.input("x", {kRows});
  const Value w = builder.parameter("w", {}, Filled{2});
  const Values grown = whileLoop("grow", 8, {x}, isSmall, [&](const Values &carried) {
    return ifElse(
        less(sum(carried[0]), 4), [&] { return Values{carried[0] * w}; },
        [&] { return Values{carried[0] + 2 * w}; });
  });
  const Model model = Model::parse(builder.finish(mean(grown[0])).text());
  Trainer trainer(compile(model, {.train = {.batchSize = 1},
                                  .optimizer = {.name = Optimizer::Sgd, .learningRate = 1}}));

  // From 1 the loss is w * w + 4 * w, from 7 it is 7 + 2 * w, and from 11 the loop does not run.
  const auto [start, loss, gradient] =
      GENERATE(table<float, float, float>({{1, 12, 8}, {7, 11, 2}, {11, 11, 0}}));
  const std::vector<float> row = {start};
  CHECK(trainer.step({{"x", {row, {1}}}}).loss == Approx(loss));
  CHECK(trainer.parameter("w").values.at(0) == Approx(2 - gradient));

  const std::vector<float> stuck = {0};
  CHECK_THROWS_WITH(trainer.step({{"x", {stuck, {1}}}}), ContainsSubstring("grow"));
}

TEST_CASE("Only what is returned or declared leaves a loop or a branch") {
  ModelBuilder builder;
  const Value x = builder.input("x", {kRows});
  Value inner;
  Value declared;
  const Values result = whileLoop("grow", 8, {x}, isSmall, [&](const Values &carried) {
    declared = builder.parameter("w", {}, Filled{2});
    inner = carried[0] * declared;
    CHECK_REFUSED(builder.finish(mean(inner)), "cannot be finished inside the loop 'grow'");
    return Values{inner};
  });
  CHECK_REFUSED(tanh(inner), "was made inside the loop 'grow'");
  CHECK_REFUSED(
      ifElse(
          isSmall({x}), [&] { return Values{inner = tanh(x)}; }, [&] { return Values{inner}; }),
      "was made inside a branch of ifElse");
  CHECK(inner.shape() == Shape{kRows});
  CHECK_NOTHROW(builder.finish(mean(result[0] * declared)).text());
}

TEST_CASE("A mistake in control flow is reported, and building goes on") {
  ModelBuilder builder;
  const Value x = builder.input("x", {kRows});
  const auto total = [](const Values &carried) { return Values{sum(carried[0])}; };
  const auto perRow = [](const Values &carried) { return less(carried[0], 1); };
  const auto none = [] { return Values(); };
  CHECK_REFUSED(whileLoop("a", 0, {x}, isSmall, unchanged), "max_trips between 1 and");
  CHECK_REFUSED(whileLoop("a", 1, {}, isSmall, unchanged), "empty");
  CHECK_REFUSED(whileLoop("a", 1, {x}, isSmall, nullptr), "a name, a condition and a body");
  CHECK_REFUSED(whileLoop("a", 1, {x}, perRow, unchanged), "a condition must be a bool scalar");
  CHECK_REFUSED(whileLoop("a", 1, {x}, isSmall, total), "the loop carries float32 of shape [?]");
  CHECK_REFUSED(whileLoop("a", 1, {x, x}, isSmall, total),
                "gives 1 values, but the loop carries 2");
  CHECK_REFUSED(ifElse(isSmall({x}), [&] { return Values{x}; }, none), "but the second gives 0");
  CHECK_REFUSED(ifElse(isSmall({x}), none, none), "at least one result");

  const std::function<Values(const Values &)> endless = [&](const Values &carried) {
    return whileLoop("deeper", 1, carried, isSmall, endless);
  };
  CHECK_REFUSED(endless({x}), "nest at most 8 deep");
  CHECK_THAT(builder.finish(mean(x)).text(), !ContainsSubstring("train.while"));
}

TEST_CASE("What a loop hands over can be named") {
  ModelBuilder builder;
  const Value x = builder.input("x", {kRows});
  const Values results = whileLoop("grow", 8, {x, x}, isSmall, [](const Values &carried) {
    return Values{carried[0].named("carried") + 1, carried[1]};
  });
  const Value loss = mean(results[1]);
  results[1].named("second");
  const std::string text = builder.finish(loss).text();
  CHECK_THAT(text, ContainsSubstring(R"(train.reshape %arg0 {train.name = "carried"})"));
  CHECK_THAT(text, ContainsSubstring(R"(#1 {train.name = "second"})"));
  CHECK(text.find("#1") == text.rfind("#1"));
}

} // namespace
} // namespace dtc::test
