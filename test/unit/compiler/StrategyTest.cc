#include "dtc/Compile.h"
#include "dtc/Models.h"
#include "dtc/Trainer.h"
#include "test/unit/io/Scratch.h"

#include <catch2/catch_approx.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <format>

namespace dtc::test {
namespace {

using Catch::Approx;
using Catch::Matchers::ContainsSubstring;

/// `strategy` is what stands inside that section's braces, on line 4.
Job loadJob(const Scratch &scratch, std::string_view strategy,
            const std::vector<std::string> &overrides = {}) {
  const std::string text = std::format("model: {{mlp: {{}}}}\ndata: {{tensors: rows}}\n"
                                       "optimizer: {{name: momentum}}\nstrategy: {{{}}}",
                                       strategy);
  return Job::load(scratch.write("job.yaml", text), overrides);
}

StrategySettings load(std::string_view strategy, const std::vector<std::string> &overrides = {}) {
  return loadJob(Scratch(), strategy, overrides).strategy;
}

TEST_CASE("A strategy's errors give the file, line and key") {
  const auto [text, message] = GENERATE(values<std::pair<std::string, std::string>>({
      {"amp: {levle: O2}", "job.yaml:4: strategy.amp.levle: unknown key; did you mean 'level'?"},
      {"amp: O2", "strategy.amp: expected a mapping"},
      {"amp: {dtype: bfloat16, init_loss_scaling: 32768}", "applies only to float16"},
      {"amp: {use_pure_fp16: true, dtype: bfloat16}", "contradicts dtype: bfloat16"},
      {"amp: {use_pure_fp16: true, level: O1}", "contradicts level: O1"},
      {"amp: {decr_ratio: 2}", "at most 1"},
      {"recompute: {memory_budget: 2 litres}", "as in 500MB or 2GiB"},
      {"recompute: {memory_budget: GiB}", "as in 500MB or 2GiB"},
      {"recompute: {memory_budget: nanMB}", "as in 500MB or 2GiB"},
      {"recompute: {memory_budget: 1e30GB}", "1 to 2^60 bytes"},
      {"recompute: {memory_budget: 0}", "memory_budget: expected a whole number from 1"},
      {"recompute: {memory_budget: 1GB, checkpoints: [a]}", "the compiler chooses"},
      {"recompute: {checkpoint_shape: [wide]}", "checkpoint_shape[0]: expected a whole number"},
      {"gradient_merge: {k_steps: 0}", "k_steps: expected a whole number from 1"},
      {"dgc: {sparsity: []}", "needs at least one level"},
      {"dgc: {sparsity: [0.5, 1.5]}", "sparsity[1]: expected a number"},
      {"asp: {mask_algo: best}", "mask_1d, mask_2d_greedy, mask_2d_best"},
      {"lamb: true", "strategy.lamb: rewrites the update of adam or adamw"},
      {"lars: true, dgc: true", "strategy.dgc: cannot be given with strategy.lars, since"},
      {"localsgd: true, dgc: true", "strategy.localsgd: cannot be given with strategy.dgc, since"},
      {"localsgd: true, adaptive_localsgd: true", "cannot be given with strategy.localsgd"},
  }));
  CAPTURE(text);
  CHECK_REFUSED(load(text), message);
}

TEST_CASE("A strategy is switched on by true or a mapping, and off by false or null") {
  const StrategySettings strategy = load("amp: true, asp: {}, dgc: false, lars: null");
  CHECK(strategy.amp.value().dtype == AmpType::BFloat16);
  CHECK(strategy.asp);
  CHECK_FALSE((strategy.dgc || strategy.lars || strategy.recompute));
  CHECK_FALSE(load("amp: {level: O2}", {"strategy.amp=false"}).amp);
  CHECK(load("amp: true", {"strategy.amp.level=O2"}).amp.value().level == AmpLevel::O2);
  CHECK(load("recompute: {checkpoints: []}").recompute.value().checkpoints.empty());
}

TEST_CASE("Paddle's keys imply float16") {
  const AmpStrategy scaled = load("amp: {init_loss_scaling: 32768}").amp.value();
  CHECK((scaled.dtype == AmpType::Float16 && scaled.level == AmpLevel::O1));
  const AmpStrategy pure = load("amp: {use_pure_fp16: true}").amp.value();
  CHECK((pure.dtype == AmpType::Float16 && pure.level == AmpLevel::O2));
  CHECK(load("amp: {use_pure_fp16: false}").amp.value().dtype == AmpType::BFloat16);
}

TEST_CASE("A memory budget may have a unit") {
  const auto [text, bytes] =
      GENERATE(values<std::pair<std::string, std::int64_t>>({{"4096", 4096},
                                                             {"1e6", 1'000'000},
                                                             {"2GiB", 2L << 30},
                                                             {"500MB", 500'000'000},
                                                             {"1.5 kib", 1536}}));
  CHECK(load("recompute: {memory_budget: " + text + "}").recompute.value().memoryBudget == bytes);
}

TEST_CASE("k_steps must agree with the size of a micro-batch") {
  const auto merge = [](int steps, int size) {
    load(
        std::format("gradient_merge: {{k_steps: {}}}", steps),
        {"train.batch_size=18", "parallel.data=2", std::format("train.micro_batch_size={}", size)});
  };
  CHECK_NOTHROW(merge(3, 3));
  CHECK_NOTHROW(merge(3, 4));
  CHECK_NOTHROW(merge(4, 3));
  CHECK_REFUSED(merge(2, 3), "k_steps: 2 contradicts train.micro_batch_size, 3");
  CHECK_REFUSED(merge(2, 9), "does not multiply it");
}

TEST_CASE("A job's strategies load from its own text") {
  const Scratch scratch;
  const std::string yaml =
      loadJob(scratch, "amp: {use_pure_fp16: true, decr_ratio: 0.5, custom_black_varnames: a}, "
                       "recompute: {memory_budget: 1KiB, checkpoint_shape: [256]}, "
                       "gradient_merge: {avg: false}, adaptive_localsgd: {init_k_steps: 3}, "
                       "lars: {exclude_from_weight_decay: [bias]}, asp: {mask_algo: mask_2d_best}")
          .toYaml();
  for (const char *line : {"dtype: float16", "decr_ratio: 0.5", "varnames: [a]", "budget: 1024",
                           "avg: false", "init_k_steps: 3", "decay: [bias]", "mask_2d_best"})
    CHECK_THAT(yaml, ContainsSubstring(line));
  CHECK(Job::load(scratch.write("again.yaml", yaml)).toYaml() == yaml);
}

TEST_CASE("Strategies that are set from C++ get the same checks") {
  const auto compileWith = [](const StrategySettings &strategy) {
    compile(models::mlp(), {.strategy = strategy});
  };
  CHECK_REFUSED(compileWith({.amp = AmpStrategy{.initLossScaling = 8}}), "applies only to float16");
  CHECK_REFUSED(compileWith({.dgc = DgcStrategy()}), "optimizer.name is adamw");
  CHECK_REFUSED(compileWith({.localSgd = LocalSgdStrategy{.kSteps = 0}}), "localsgd.k_steps");
  CHECK_REFUSED(compileWith({.recompute = RecomputeStrategy{.checkpoints = {"layers.9"}}}),
                "strategy.recompute: ");
}

TEST_CASE("A strategy that is set from C++ changes the update") {
  ModelBuilder builder;
  const Value x = builder.input("x", {kRows, 2});
  const Value w = builder.parameter("w", {2}, Elements{{3, 4}});
  Trainer trainer(compile(builder.finish(mean(sum(x * w, {1}))),
                          {.train = {.batchSize = 1},
                           .optimizer = {.name = Optimizer::AdamW, .learningRate = 0.1},
                           .strategy = {.lamb = LambStrategy()}}));
  const std::vector<float> gradient = {0.6, -0.8};
  trainer.step({{"x", {gradient, {1, 2}}}});
  CHECK(trainer.parameter("w").values.at(0) == Approx(2.634236));
  CHECK(trainer.parameter("w").values.at(1) == Approx(4.340906));
}

TEST_CASE("An embedder gets each warning once") {
  std::vector<std::string> warnings;
  compile(models::mlp(), {.strategy = {.amp = AmpStrategy{.useFp16Guard = true}}},
          {.onWarning = [&](const std::string &warning) { warnings.push_back(warning); }});
  REQUIRE(warnings.size() == 1);
  CHECK(warnings.front().starts_with("strategy.amp: "));
}

} // namespace
} // namespace dtc::test
