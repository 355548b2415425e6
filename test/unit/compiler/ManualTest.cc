// docs/api.md quotes these.
#include "dtc/Compile.h"
#include "dtc/Export.h"
#include "dtc/Trainer.h"
#include "test/unit/io/Scratch.h"

#include <cmath>
#include <numeric>

namespace {

TEST_CASE("The manual's convolutional model learns, and is exported with its statistics") {
  dtc::ModelBuilder builder;
  dtc::Value x = builder.input("images", {dtc::kRows, 8, 8, 3});
  dtc::Value y = builder.input("classes", {dtc::kRows}, dtc::DType::Int64);
  {
    auto scope = builder.scope("stem");
    dtc::Value w = builder.parameter("stem.weight", {16, 3, 3, 3}, dtc::Normal{0.1});
    x = convolution(x, w, /*bias=*/std::nullopt, {.padding = {1}});
    x = maxPool(relu(builder.batchNorm("stem.norm", x)), {2}).named("stem");
  }
  dtc::Value head = builder.parameter("head", {10, 16}, dtc::Normal{0.1});
  dtc::Model model = builder.finish(crossEntropy(linear(mean(x, {1, 2}), head), y));

  dtc::TrainingSettings settings = dtc::TrainingSettings::parse(R"(
    train: {steps: 1000, batch_size: 64}
    optimizer: {learning_rate: 0.05, clip: {global_norm: 1.0}}
    strategy: {recompute: {checkpoints: [stem]}}
  )");
  dtc::Trainer trainer(dtc::compile(model, settings));
  std::vector<float> pixels(std::size_t{2} * 8 * 8 * 3);
  std::iota(pixels.begin(), pixels.end(), 0.0F);
  const std::vector<std::int64_t> classes = {3, 7};
  dtc::Batch batch = {{"images", {pixels, {2, 8, 8, 3}}}, {"classes", {classes, {2}}}};
  dtc::StepResult result = trainer.step(batch);
  for (int step = 1; step < 30; ++step)
    trainer.step(batch);
  CHECK(trainer.step(batch).loss < result.loss / 10);

  const dtc::test::Scratch scratch;
  const std::filesystem::path run = scratch / "run";
  trainer.save(run, {.note = "shard 3, row 1200", .keep = 3});
  dtc::Resumed resumed = trainer.resume(run);
  dtc::exportModel({.source = run, .destination = run / "export"});
  CHECK(resumed.note == "shard 3, row 1200");
  const dtc::runtime::SafetensorsFile exported(run / "export/model.safetensors");
  CHECK(dtc::test::elementsOf<float>(exported.tensor("stem.norm.running_var").bytes) ==
        trainer.parameter("stem.norm.running_var").values);
}

TEST_CASE("The manual's loop and branch compute what they say") {
  dtc::ModelBuilder builder;
  dtc::Value x = builder.input("x", {dtc::kRows});
  dtc::Value w = builder.parameter("w", {}, dtc::Filled{0.5});
  auto isLarge = [](const dtc::Values &carried) { return greater(amax(abs(carried[0])), 1); };
  auto shrink = [&](const dtc::Values &carried) { return dtc::Values{w * carried[0]}; };
  x = dtc::whileLoop("shrink", /*maxTrips=*/8, {x}, isLarge, shrink)[0];
  auto flip = [&] { return dtc::Values{-x}; };
  x = dtc::ifElse(less(mean(x), 0), flip, [&] { return dtc::Values{x}; })[0];

  dtc::Trainer trainer(dtc::compile(builder.finish(mean(x)), {}));
  CHECK(trainer.evaluate({{"x", dtc::Tensor{{1}, {-6}}.view()}}).loss == 0.75);
}

} // namespace
