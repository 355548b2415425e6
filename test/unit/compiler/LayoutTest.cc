// From a job's `parallel`, `sharding`, `pipeline` and `split` to what the passes are given.

#include "compiler/PassSettings.h"
#include "compiler/Preparation.h"
#include "compiler/job/Checks.h"
#include "dtc/Models.h"
#include "test/unit/io/Scratch.h"

#include <catch2/generators/catch_generators.hpp>

#include <format>

namespace dtc::test {
namespace {

using Case = std::pair<std::string, std::string>;
using Catch::Matchers::ContainsSubstring;
using Overrides = std::vector<std::string>;

/// `rest` starts on line 4, inside `model` if it is indented.
Job load(std::string_view rest, const Overrides &overrides = {}) {
  const Scratch scratch;
  const std::string text = std::format("data: {{tensors: rows}}\nmodel:\n  mlp: {{}}\n{}", rest);
  return Job::load(scratch.write("job.yaml", text), overrides);
}

Job filledIn(Job job) {
  compiler::fillDefaults(job, /*rows=*/std::nullopt);
  return job;
}

PipelineSettings settingsOf(std::string_view rest) {
  return compiler::pipelineSettingsOf(filledIn(load(rest)));
}

/// What stands between a parameter's name and its type.
std::string markOf(const Model &model, const std::string &name) {
  const std::string text = model.text();
  const std::size_t declared = text.find(std::format("parameter @{} ", name));
  REQUIRE(declared != std::string::npos);
  const std::size_t start = text.find(name, declared) + name.size() + 1;
  const std::string mark = text.substr(start, text.find_first_of("{:", start) - start);
  return mark.substr(0, mark.find_last_not_of(' ') + 1);
}

Model splitMlp(std::string_view rules, const Overrides &overrides = {}) {
  const Job job = load(std::format("  split: {}", rules), overrides);
  return compiler::prepare(models::mlp(), {.split = job.model.split}).model;
}

TEST_CASE("A layout's errors say what would work") {
  const auto [text, message] = GENERATE(values<Case>({
      {"parallel: {tensor: 0}", "job.yaml:4: parallel.tensor: expected a whole number from 1"},
      {"parallel: {pipeline: 4097}", "from 1 to 4096"},
      {"parallel: {sequence: 2}", "expected true or false"},
      {"parallel: {data: 1048576, tensor: 1048576, pipeline: 4096}", "over the limit of 1048576"},
      {"strategy: {sharding: {stage: 4}}", "stage: expected a whole number from 1 to 3"},
      {"strategy: {sharding: {level: all}}", "one of os, os_g, p_g_os"},
      {"strategy: {sharding: {level: os, stage: 3}}", "means stage 1, which contradicts stage: 3"},
      {"strategy: {sharding: {segment_broadcast_MB: 0}}", "above 0"},
      {"strategy: {sharding: {sharding_segment_strategy: segment_anchors}}", "can only be"},
      {"strategy: {sharding: {sharding_degree: 4}}\nparallel: {data: 6}",
       "4 does not divide parallel.data, 6; make it 3, or make parallel.data 8"},
      {"strategy: {sharding: true, localsgd: true}", "cannot be given with strategy.sharding"},
      {"strategy: {sharding: true, adaptive_localsgd: {}}", "with strategy.sharding, since"},
      {"strategy: {sharding: true, dgc: true}", "with strategy.sharding, since"},
      {"strategy: {pipeline: {schedule_mode: gpipe}}", "FThenB, 1F1B, interleaved, zero_bubble"},
      {"strategy: {pipeline: {chunks: 3}}", "applies only to the schedule_mode interleaved"},
      {"strategy: {pipeline: {schedule_mode: interleaved, chunks: 1}}", "from 2 to 4096"},
      {"strategy: {pipeline: {accumulate_steps: 2}, gradient_merge: {k_steps: 3}}",
       "accumulate_steps: 2 contradicts strategy.gradient_merge.k_steps, 3"},
      {"strategy: {pipeline: {micro_batch_size: 2}}\ntrain: {micro_batch_size: 3}",
       "strategy.pipeline.micro_batch_size: 2 contradicts train.micro_batch_size, 3"},
      {"strategy: {pipeline: {micro_batch_size: 13}}", "pipeline.micro_batch_size: 13 is more"},
      {"strategy: {pipeline: {micro_batch_size: 2, accumulate_steps: 4}}", "of 8 fits both"},
      {"  split: {a: left}", "job.yaml:4: model.split.a: expected a dimension, a mapping"},
      {"  split:\n    a.b: 0\n    a.c: {groups: 3}", "job.yaml:6: model.split.a.c: expected a"},
      {"  split: {a: {dimension: 0, group: 3}}", "did you mean 'groups'?"},
      {"  split: {a: 0.5}", "expected a whole number"},
      {"  split: {a: 0, a: 1}", "repeated key"},
      {"  split: all", "model.split: expected a mapping"},
      {"  <<: {split: {b: 0, a: 1}}", "has lost the order of its keys"},
  }));
  CAPTURE(text);
  CHECK_REFUSED(load(text), message);
}

TEST_CASE("A layout reaches the passes") {
  const PipelineSettings settings = settingsOf(
      "parallel: {data: 4, tensor: 3, pipeline: 2, sequence: true}\n"
      "strategy: {sharding: {level: os_g, sharding_degree: 2, segment_broadcast_MB: 0.5, offload: "
      "true, sharding_segment_strategy: segment_broadcast_MB}, pipeline: {schedule_mode: "
      "interleaved, chunks: 3}}");
  CHECK(std::tuple(settings.replicas, settings.tensorRanks, settings.stages) ==
        std::tuple(4, 3, 2));
  CHECK(settings.sequenceParallel);
  CHECK(settings.pipelining.mode == "interleaved");
  CHECK(settings.pipelining.chunks == 3);
  const ShardingSettings sharding = settings.sharding.value();
  CHECK(std::tuple(sharding.stage, sharding.degree, sharding.segmentBytes, sharding.offload) ==
        std::tuple(2, 2, 1 << 19, true));
  CHECK(settingsOf("parallel: {pipeline: 2}").pipelining.chunks == 1);
}

TEST_CASE("On an axis of one rank, its settings change nothing") {
  const PipelineSettings settings =
      settingsOf("parallel: {sequence: true}\nstrategy: {pipeline: {schedule_mode: interleaved}}");
  CHECK_FALSE(settings.sequenceParallel);
  CHECK(settings.pipelining.chunks == 1);
  CHECK(settings.microBatchSize == settings.batchSize);
}

TEST_CASE("Full sharding has three spellings") {
  Job job = load("strategy: {sharding: {stage: 3}}");
  const std::string yaml = job.toYaml();
  job.strategy.sharding = fullyShard();
  CHECK(job.toYaml() == yaml);
  CHECK_THAT(yaml, ContainsSubstring("stage: 3"));
  CHECK(load("strategy: {sharding: {level: p_g_os}}").strategy.sharding.value().stage == 3);
}

TEST_CASE("A pipeline takes the micro-batches that it is given, or else four for each stage") {
  const auto [strategy, rows, size] = GENERATE(table<std::string, int, int>({
      {"", 96, 4},
      {"", 90, 3},
      {"", 5, 1},
      {"gradient_merge: true", 96, 4},
      {"gradient_merge: {avg: false}", 96, 48},
      {"gradient_merge: {k_steps: 2}", 96, 24},
      {"pipeline: {accumulate_steps: 5}", 96, 10},
      {"pipeline: {accumulate_steps: 7}, gradient_merge: true", 18, 2},
      {"pipeline: {micro_batch_size: 2, accumulate_steps: 4}", 16, 2},
  }));
  CAPTURE(strategy, rows);
  const Job job = filledIn(load(
      std::format("parallel: {{data: 2, pipeline: 3}}\ntrain: {{batch_size: {}}}\nstrategy: {{{}}}",
                  rows, strategy)));
  CHECK(job.train.microBatchSize == size);
  CHECK(filledIn(compiler::checkedJob(job)).toYaml() == job.toYaml());
  CHECK(settingsOf("parallel: {pipeline: 4096}\ntrain: {batch_size: 40960}").microBatchSize == 10);
}

TEST_CASE("A layout loads from its own text") {
  const Job job =
      filledIn(load("  split: {z: 0, '*.w': {dimension: -1, groups: 3}, a: none}\n"
                    "parallel: {data: 2, tensor: 2, pipeline: 2, sequence: true}\n"
                    "strategy: {sharding: {level: os}, pipeline: {schedule_mode: interleaved}}"));
  const std::string yaml = job.toYaml();
  for (const char *line : {"z: 0\n    \"*.w\": {dimension: -1, groups: 3}\n    a: none", "stage: 1",
                           "sharding_degree: 2", "chunks: 2", "accumulate_steps: 6"})
    CHECK_THAT(yaml, ContainsSubstring(line));
  CHECK(Job::load(Scratch().write("again.yaml", yaml)).toYaml() == yaml);
}

TEST_CASE("A job's splits override the model's, and later patterns win") {
  const Model model = splitMlp("{layers.0.*: 0, '*': {dimension: -1, groups: 2}, '*.2.*': none}");
  CHECK(markOf(model, "layers.0.weight") == "split 1 groups 2");
  CHECK(markOf(model, "layers.1.bias") == "split 0 groups 2");
  CHECK(markOf(model, "layers.2.weight") == "unsplit");

  const Model overridden = splitMlp("{layers.0.weight: 1, '*.weight': none, '*.bias': 5}",
                                    {"model.split.layers.0.weight=0", "model.split.*.bias=null"});
  CHECK(markOf(overridden, "layers.0.weight") == "split 0");
  CHECK(markOf(overridden, "layers.1.weight") == "unsplit");

  CHECK_REFUSED(splitMlp("{layer.0.bias: 0}"), "no parameter; the nearest is 'layers.0.bias'");
  CHECK_REFUSED(splitMlp("{'*': 1}"), "'layers.0.bias', of shape [64], has no dimension 1");
  CHECK_NOTHROW(splitMlp("{'*': 1, '*.bias': none}"));
  CHECK_REFUSED(splitMlp("{'*': {dimension: 0, groups: 4}}"),
                "4 groups do not divide dimension 0 of 'layers.2.weight'");
  CHECK_REFUSED(compiler::prepare(models::mlp(), {.split = {{.pattern = "*", .groups = 2}}}),
                "model.split.*: expected a dimension");
}

TEST_CASE("The builder marks parameters for tensor parallelism") {
  ModelBuilder builder;
  const Value x = builder.input("x", {kRows, 4});
  const Value w = builder.parameter("w", {4, 6}, Normal{});
  CHECK_REFUSED(w.split(2), "has no dimension 2");
  CHECK_REFUSED(w.split(0, 3), "3 groups do not divide");
  CHECK_REFUSED(w.split(0, 0), "0 groups do not divide");
  CHECK_REFUSED(x.split(1), "only a parameter");
  CHECK_REFUSED(tanh(w).unsplit(), "only a parameter");
  w.split(-1, 3);
  CHECK_REFUSED(w.unsplit(), "'w' is already split");
  builder.parameter("whole", {4}, Filled{}).unsplit();
  builder.parameter("open", {4}, Filled{});
  const Model model = builder.finish(mean(x));
  CHECK(markOf(model, "w") == "split 1 groups 3");
  CHECK(markOf(model, "whole") == "unsplit");
  CHECK(markOf(model, "open").empty());
}

TEST_CASE("A device guard marks the ops that are computed while it lives") {
  ModelBuilder builder;
  Value x;
  {
    const auto outer = builder.stage(0);
    x = builder.input("x", {kRows, 3});
    {
      const auto inner = builder.stage(1);
      const auto layer = builder.scope("inner");
      tanh(x);
    }
    x = exp(x);
  }
  CHECK_REFUSED(builder.stage(-1), "stages count from 0");
  const std::string text = builder.finish(mean(x)).text();
  CHECK_THAT(text, ContainsSubstring(R"(tanh %x {train.scope = "inner", train.stage = 1 : i64})"));
  CHECK_THAT(text, ContainsSubstring("exp %x {train.stage = 0 : i64}"));
  CHECK_THAT(text, ContainsSubstring("train.read @x :"));
  CHECK_THAT(text, ContainsSubstring("over [0, 1] :"));
}

TEST_CASE("The library's models have Megatron's splits") {
  const auto check = [](const Model &model, const std::vector<Case> &marks) {
    for (const auto &[name, mark] : marks) {
      CAPTURE(name);
      CHECK(markOf(model, name) == mark);
    }
    for (const Declaration &parameter : model.parameters())
      CHECK_THAT(markOf(model, parameter.name), ContainsSubstring("split"));
    CHECK_THAT(model.text(), ContainsSubstring(R"(train.scope = "layers.0")"));
  };
  check(models::mlp(), {{"layers.0.weight", "split 0"},
                        {"layers.0.bias", "split 0"},
                        {"layers.1.weight", "split 1"},
                        {"layers.1.bias", "unsplit"},
                        {"layers.2.weight", "split 0"}});
  check(models::fromConfig("{model_type: gpt2, n_layer: 1, tie_word_embeddings: false}", 8),
        {{"transformer.wte.weight", "split 0"},
         {"transformer.wpe.weight", "unsplit"},
         {"transformer.h.0.ln_1.bias", "unsplit"},
         {"transformer.h.0.attn.c_attn.weight", "split 1 groups 3"},
         {"transformer.h.0.attn.c_attn.bias", "split 0 groups 3"},
         {"transformer.h.0.attn.c_proj.weight", "split 0"},
         {"transformer.h.0.attn.c_proj.bias", "unsplit"},
         {"transformer.h.0.mlp.c_fc.weight", "split 1"},
         {"transformer.h.0.mlp.c_proj.weight", "split 0"},
         {"lm_head.weight", "split 0"}});
  check(models::fromConfig("{model_type: llama, num_hidden_layers: 1, attention_bias: true}", 8),
        {{"model.embed_tokens.weight", "split 0"},
         {"model.layers.0.self_attn.k_proj.weight", "split 0"},
         {"model.layers.0.self_attn.v_proj.bias", "split 0"},
         {"model.layers.0.self_attn.o_proj.weight", "split 1"},
         {"model.layers.0.self_attn.o_proj.bias", "unsplit"},
         {"model.layers.0.mlp.gate_proj.weight", "split 0"},
         {"model.layers.0.mlp.up_proj.weight", "split 0"},
         {"model.layers.0.mlp.down_proj.weight", "split 1"},
         {"model.norm.weight", "unsplit"}});
}

} // namespace
} // namespace dtc::test
