#include "dtc/Compile.h"
#include "dtc/Models.h"
#include "dtc/Trainer.h"
#include "test/unit/io/Scratch.h"

#include <catch2/catch_approx.hpp>

#include <cmath>
#include <functional>

namespace dtc::test {
namespace {

using Catch::Approx;

TrainingSettings sgd(std::int64_t batchSize) {
  return {.train = {.batchSize = batchSize},
          .optimizer = {.name = Optimizer::Sgd, .learningRate = 0.1}};
}

TEST_CASE("A step on a built model moves each parameter by its gradient") {
  ModelBuilder builder;
  const Value x = builder.input("x", {kRows, 2});
  const Value w = builder.parameter("w", {2}, Elements{{1, 2}});
  const Value scale = builder.frozenParameter("scale", {}, Filled{3});
  const Value shift = builder.parameter("shift", {}, Filled{1});
  const Model model = builder.finish(mean(sum(x * w, {1})) * scale + shift);

  TrainingSettings settings = sgd(4);
  settings.frozen = {"sh*"};
  Trainer trainer(compile(Model::parse(model.text()), settings));
  const std::vector<float> rows = {1, 0, 3, 2};
  const StepResult result = trainer.step({{"x", {rows, {2, 2}}}});

  // The mean row is (2, 1), so w's gradient is (6, 3).
  CHECK(result.loss == Approx(13));
  CHECK(result.gradientNorm == Approx(std::sqrt(45.0)));
  CHECK(trainer.parameter("w").values.at(0) == Approx(0.4));
  CHECK(trainer.parameter("w").values.at(1) == Approx(1.7));
  CHECK(trainer.parameter("scale").values.at(0) == 3);
  CHECK(trainer.parameter("shift").values.at(0) == 1);
}

TEST_CASE("Each function of the builder computes what it says") {
  ModelBuilder builder;
  const Value x = builder.input("x", {kRows, 2});
  const Value a = sum(slice(x, 1, 0, 1));
  const Value b = sum(slice(x, -1, 1, 2));
  const Value m = builder.parameter("m", {2, 2}, Elements{{1, 2, 3, 4}});
  const Value count = cast(builder.iota({2}), DType::Float32);
  const std::vector<std::int64_t> picks = {1, 0};
  const Value indices = builder.constant({picks, {2}});
  const auto flag = [](const Value &condition) { return cast(condition, DType::Float32); };

  const Value image = reshape(m, {1, 2, 2, 1});
  const Value heads = reshape(m, {1, 2, 1, 2});
  const Value seesFirst = reshape(less(count, 1), {1, 1, 1, 2});

  // Here a is 0.5 and b is 2.
  const std::vector<std::pair<Value, double>> cases = {
      {a - b, -1.5},
      {1 / b - -a, 1},
      {maximum(a, b) + 10 * minimum(a, b), 7},
      {flag(less(a, b)) + 2 * flag(greater(a, b)) + 4 * flag(equal(b, 2)), 5},
      {flag(lessOrEqual(b, a)) + 2 * flag(greaterOrEqual(b, a)) + 4 * flag(notEqual(b, 2)), 2},
      {select(logicalAnd(less(a, b), logicalNot(less(a, 1))), 1, 2), 2},
      {select(logicalOr(less(b, a), less(a, 1)), a, b), 0.5},
      {abs(-a) + relu(-b), 0.5},
      {exp(a) + log(b) + sqrt(b), std::exp(0.5) + std::log(2) + std::sqrt(2)},
      {sin(a) + cos(b), std::sin(0.5) + std::cos(2)},
      {tanh(a) + erf(b), std::tanh(0.5) + std::erf(2)},
      {sigmoid(a) + silu(b), (1 / (1 + std::exp(-0.5))) + (2 / (1 + std::exp(-2)))},
      {amax(m) + builder.rows(), 5},
      {sum(transpose(m, {1, 0}) * count), 7},
      {sum(concat({m, 2 * m}, 0)), 30},
      {sum(matmul("bk,kn->bn", x, m)), 15.5},
      {sum(gather(m, indices)), 5},
      {sum(embedding(m, indices) * reshape(count, {2, 1})), 3},
      {sum(softmax(x) * count), 1 / (1 + std::exp(-1.5))},
      {sum(convolution(image, reshape(m, {1, 1, 2, 2}), reshape(b, {1}))), 32},
      {sum(convolution(image, reshape(m, {1, 1, 2, 2}), {}, {.stride = {2}, .padding = {1}})), 20},
      {sum(maxPool(image, {1, 2})), 6},
      {sum(averagePool(image, {2}, {.padding = {1}})), 2.5},
      {sum(averagePool(image, {2}, {.padding = {1}}, /*countsPadding=*/false)), 10},
      {sum(attention(heads, heads, heads, {.mask = seesFirst})), 6},
      {sum(rotary(heads, std::vector{0.5})), 3 + (7 * std::cos(0.5)) - std::sin(0.5)},
  };
  const Value choice = sum(builder.input("choice", {kRows}));
  Value loss = builder.constant(0);
  for (std::size_t i = 0; i < cases.size(); ++i)
    loss = select(equal(choice, static_cast<double>(i)), cases[i].first, loss);

  Trainer trainer(compile(builder.finish(loss), sgd(1)));
  const std::vector<float> row = {0.5, 2};
  for (std::size_t i = 0; i < cases.size(); ++i) {
    CAPTURE(i);
    const std::vector<float> chosen = {static_cast<float>(i)};
    CHECK(trainer.evaluate({{"x", {row, {1, 2}}}, {"choice", {chosen, {1}}}}).loss ==
          Approx(cases[i].second));
  }
}

TEST_CASE("Batch norm keeps running statistics, and stopGradient holds a gradient back") {
  ModelBuilder builder;
  const Value x = builder.input("x", {kRows, 1});
  const Value w = builder.parameter("w", {}, Filled{1});
  CHECK_REFUSED(builder.batchNorm("norm", w), "at least two axes");
  CHECK_REFUSED(builder.batchNorm("norm", x, {.momentum = 2}), "a momentum from 0 to 1");
  const Value y = builder.batchNorm("norm", x, {.momentum = 0.5});
  Trainer trainer(compile(builder.finish(mean(y) + w * stopGradient(w)), sgd(2)));

  const Tensor rows = {{2, 1}, {1, 5}};
  CHECK(trainer.step({{"x", rows.view()}}).loss == Approx(1));
  CHECK(trainer.parameter("w").values.at(0) == Approx(0.9));
  CHECK(trainer.parameter("norm.running_mean").values.at(0) == Approx(1.5));
  CHECK(trainer.parameter("norm.running_var").values.at(0) == Approx(4.5));
  CHECK(trainer.evaluate({{"x", rows.view()}}).loss == Approx((1.5 / std::sqrt(4.5)) - 0.1 + 0.81));
}

TEST_CASE("A batch norm that is refused declares nothing") {
  ModelBuilder builder;
  const Value x = builder.input("x", {kRows, 1});
  const Value w = builder.parameter("taken.running_var", {}, Filled{1});
  CHECK_REFUSED(builder.batchNorm("taken", x), "'taken.running_var' is empty, or already taken");
  CHECK_REFUSED(builder.batchNorm("norm", x, {.epsilon = HUGE_VAL}), "a finite epsilon");
  CHECK(builder.finish(mean(w * x)).parameters().size() == 1);
}

TEST_CASE("A library model learns a batch by heart") {
  const Model model = models::fromConfig("{model_type: llama, vocab_size: 8, hidden_size: 16, "
                                         "intermediate_size: 32, num_hidden_layers: 1, "
                                         "num_attention_heads: 2}",
                                         4);
  Trainer trainer(compile(model, {.train = {.batchSize = 1}, .optimizer = {.learningRate = 0.02}}));
  const std::vector<std::int64_t> ids = {1, 5, 2, 7, 3};
  const std::vector<std::int64_t> labels = {1, 5, kIgnoredLabel, 7, 3};
  const Batch batch = {{"input_ids", {ids, {1, 5}}}, {"labels", {labels, {1, 5}}}};
  CHECK(trainer.evaluate(batch).weight == 3);
  CHECK(trainer.step(batch).loss == Approx(std::log(8)).margin(0.2));
  for (int step = 0; step < 50; ++step)
    trainer.step(batch);
  CHECK(trainer.evaluate(batch).loss < 0.02);
}

TEST_CASE("Compiling a model refuses what cannot be trained") {
  const Model model = models::mlp();
  CHECK_REFUSED(compile(model, {.train = {.epochs = 2}}), "train.epochs");
  CHECK_REFUSED(compile(model, {.frozen = {"layer.0.bias"}}), "the nearest is 'layers.0.bias'");
  CHECK_REFUSED(compile(model, {.frozen = {"*t", "*s"}}), "matches every parameter");

  ModelBuilder builder;
  const Value x = builder.input("x", {kRows});
  const Value w = builder.parameter("w", {}, Filled{1});
  CHECK_REFUSED(compile(builder.finish(mean(x * w), w), sgd(1)), "ApiTest.cc:");
}

} // namespace
} // namespace dtc::test
