#include "dtc/Models.h"
#include "test/unit/io/Scratch.h"

#include <catch2/generators/catch_generators.hpp>

#include <format>

namespace dtc::test {
namespace {

using Catch::Matchers::ContainsSubstring;

TEST_CASE("Operands broadcast as in NumPy") {
  ModelBuilder builder;
  const Value x = builder.input("x", {kRows, 3, 1});
  const Value w = builder.parameter("w", {4}, Filled{1});
  CHECK((x * w).shape() == Shape{kRows, 3, 4});
  CHECK((2 - w).shape() == Shape{4});
  CHECK(less(x, 0).type() == DType::Bool);
  CHECK(select(less(x, 0), w, 1).shape() == Shape{kRows, 3, 4});
  CHECK((builder.iota({5}) + 1).type() == DType::Int64);
  CHECK(sum(x, {-1, 0}).shape() == Shape{3});
}

TEST_CASE("A mistake is reported at the call that makes it, and building goes on") {
  ModelBuilder builder;
  const Value x = builder.input("x", {kRows, 3});
  const Value w = builder.parameter("w", {5, 4}, Normal{});
  const Value ids = builder.input("ids", {kRows}, DType::Int64);

  const auto line = [](int number) { return std::format("ModelTest.cc:{}:", number); };
  CHECK_REFUSED(linear(x, w), line(__LINE__));
  CHECK_REFUSED(x + w, line(__LINE__));
  CHECK_REFUSED(x + w, "the shapes [?, 3] and [5, 4] do not broadcast");
  CHECK_REFUSED(ids * 0.5, "int64 cannot hold the number 0.5");
  CHECK_REFUSED(ids + sum(x, {1}), "one type");
  CHECK_REFUSED(tanh(ids), "floats");
  CHECK_REFUSED(reshape(x, {kRows, 4}), "reshape");
  CHECK_REFUSED(reshape(x, {3, kRows}), "the rows only first");
  CHECK_REFUSED(slice(x, 1, 2, 9), "[2, 9)");
  CHECK_REFUSED(sum(x, {2}), "has no axis 2");
  CHECK_REFUSED(matmul("bk,nk->bn", x, w), "matmul");
  CHECK_REFUSED(attention(x, x, x), "attention");
  CHECK_REFUSED(dropout(x, 1.5), "dropout");
  CHECK_REFUSED(concat({}, 0), "empty");
  CHECK_REFUSED(x + ModelBuilder().constant(1), "different ModelBuilders");
  CHECK_REFUSED(builder.parameter("w", {1}, Filled{}), "already taken");
  CHECK_REFUSED(builder.parameter("v", {2}, Elements{{1}}), "do not fill");
  CHECK_REFUSED(builder.parameter("v", {1L << 40, 1L << 40}, Filled{}), "too large");
  CHECK_REFUSED(builder.input("z", {3}), "rows");
  CHECK_REFUSED(builder.finish(x), "the loss must be a float32 scalar");

  const Model model = builder.finish(mean(x));
  CHECK(Model::parse(model.text()).text() == model.text());
  CHECK(model.inputs().size() == 2);
  CHECK(model.parameters().at(0).shape == Shape{5, 4});
}

TEST_CASE("Scopes, names and the version reach the text") {
  ModelBuilder builder;
  Value x = builder.input("x", {kRows, 3});
  {
    const auto outer = builder.scope("layers");
    const auto inner = builder.scope("0");
    x = tanh(x).named("first");
  }
  CHECK_REFUSED(relu(x).named("first"), "that of another value");
  const std::string text = builder.finish(mean(x)).text();
  CHECK_THAT(text, ContainsSubstring(R"({train.name = "first", train.scope = "layers.0"})"));
  CHECK_THAT(text, ContainsSubstring("train.mean %0 over [0, 1] :"));
  CHECK_THAT(text, ContainsSubstring("train.version = 1"));
}

TEST_CASE("The low-precision guard marks the ops that are made while it lives") {
  ModelBuilder builder;
  Value x = exp(builder.input("x", {kRows, 3}));
  {
    const auto guard = builder.lowPrecision();
    const auto layer = builder.scope("inner");
    x = tanh(x);
  }
  const std::string text = builder.finish(mean(x)).text();
  CHECK_THAT(text,
             ContainsSubstring(R"(train.tanh %0 {train.low_precision, train.scope = "inner"})"));
  CHECK(text.find("low_precision") == text.rfind("low_precision"));
}

TEST_CASE("Bad IR is refused with its place") {
  CHECK_REFUSED(Model::parse("\n  train.inptu @x", "m.mlir"), "m.mlir:2:3:");
  CHECK_REFUSED(Model::parse("", "m.mlir"), "m.mlir: has no func.func @model");
  CHECK_REFUSED(Model::parse("module attributes {train.version = 2} {}"), "version 2");
  CHECK_REFUSED(Model::parse("%0 = arith.constant 1 : i32"), "arith");
  CHECK_REFUSED(Model::parse("ML\xefR"), "bytecode");
  CHECK_REFUSED(Model::parse("#a = " + std::string(100'000, '[')), "nest more than 64 deep");

  std::string bomb = "#a0 = [1, 1]\n";
  std::string chain = "!a0 = i1\n";
  for (int level = 1; level < 100; ++level) {
    bomb += std::format("#a{0} = [#a{1}, #a{1}]\n", level, level - 1);
    chain += std::format("!a{0} = tuple<!a{1}>\n", level, level - 1);
  }
  CHECK_REFUSED(Model::parse(bomb), "once aliases are expanded");
  CHECK_REFUSED(Model::parse(chain), "nest more than 64 deep");
}

TEST_CASE("The library refuses a config that it cannot honour, naming the key") {
  const auto [config, message] = GENERATE(values<std::pair<std::string, std::string>>({
      {"{n_layer: 1}", "model.config.model_type: is missing"},
      {"{model_type: qwen3}", "'qwen3' is not supported; the library has"},
      {"{model_type: gpt2, n_embed: 32}", "n_embed: unknown key; did you mean 'n_embd'?"},
      {"{model_type: gpt2, n_embd: 1200000000}", "model.config: the shape"},
      {"{model_type: gpt2, n_head: 5}", "n_head: 5 heads do not divide n_embd, 768"},
      {"{model_type: gpt2, n_positions: 4}", "n_positions: the model has 4 positions"},
      {"{model_type: gpt2, n_layer: 1000000}", "n_layer: 1000000 is over the limit"},
      {"{model_type: gpt2, n_embd: 12, hidden_size: 24}", "another name for n_embd"},
      {"{model_type: gpt2, add_cross_attention: true}", "add_cross_attention: changes"},
      {"{model_type: gpt2, activation_function: mish}", "activation_function: 'mish' is not"},
      {"{model_type: gpt2, resid_pdrop: 1}", "resid_pdrop: expected a number that is"},
      {"{model_type: llama, quantization_config: {bits: 4}}", "quantization_config: changes"},
      {"{model_type: llama, rope_scaling: {type: dynamic, factor: 2}}", "rope_scaling.type"},
      {"{model_type: llama, rope_scaling: {type: linear}}", "rope_scaling.factor: expected"},
      {"{model_type: llama, rope_scaling: {factor: 2}}", "factor: needs rope_type"},
      {"{model_type: llama, rope_scaling: {type: linear, factor: 2, low_freq_factor: 1}}",
       "low_freq_factor: unknown key"},
      {"{model_type: llama, rope_scaling: {type: llama3, factor: 2}}", "low_freq_factor: expected"},
      {"{model_type: llama, rope_scaling: {type: linear, factor: 2}, "
       "rope_parameters: {rope_type: default}}",
       "rope_scaling: asks for another scaling"},
      {"{model_type: llama, rope_parameters: {rope_type: yarn}}", "rope_parameters.rope_type"},
      {"{model_type: llama, rope_theta: 5, rope_parameters: {rope_theta: 6}}", "also given as 6"},
      {"{model_type: llama, partial_rotary_factor: 0.5}", "partial_rotary_factor: changes"},
      {"{model_type: llama, num_key_value_heads: 5}", "num_key_value_heads: 5 does not divide"},
      {"{model_type: llama, head_dim: 7}", "head_dim: rotary embedding needs an even"},
      {"{model_type: llama, pad_token_id: 32000}", "pad_token_id"},
      {"{model_type: qwen2, attention_bias: false}", "attention_bias: unknown key"},
      {"{model_type: qwen2, num_attention_heads: 16}", "num_key_value_heads: 32 does not divide"},
      {"{model_type: qwen2, use_sliding_window: true, sliding_window: 7}",
       "use_sliding_window: a sliding_window of 7 changes"},
      {"{model_type: qwen2, use_sliding_window: true, sliding_window: 7, num_hidden_layers: 1, "
       "layer_types: [sliding_attention]}",
       "use_sliding_window: a sliding_window of 7 changes"},
      {"{model_type: qwen2, layer_types: [full_attention]}",
       "layer_types: expected null, or a list"},
  }));
  CAPTURE(config);
  CHECK_REFUSED(models::fromConfig(config, 8), message);
}

TEST_CASE("The default GPT-2 has the published number of parameters") {
  const Model model = models::fromConfig("{model_type: gpt2}", 8);
  std::int64_t count = 0;
  for (const Declaration &parameter : model.parameters())
    count += elementCount(parameter.shape);
  CHECK(count == 124'439'808);
  CHECK(model.inputs().at(1).shape == Shape{kRows, 9});
}

TEST_CASE("Weights must be the model's parameters") {
  const Scratch scratch;
  const Model model = models::mlp({.sizes = {2, 1}});
  const auto load = [&](const std::vector<runtime::TensorInfo> &tensors) {
    std::size_t bytes = 0;
    for (const runtime::TensorInfo &tensor : tensors)
      bytes += runtime::byteSize(tensor.type, tensor.shape);
    model.withWeights(scratch.writeTensors("w.safetensors", tensors, std::string(bytes, '\0')));
  };
  const runtime::TensorInfo weight = {"layers.0.weight", DType::Float32, {1, 2}};
  const runtime::TensorInfo bias = {"layers.0.bias", DType::BFloat16, {1}};
  CHECK_NOTHROW(load({weight, bias}));
  CHECK_REFUSED(load({weight}), "missing: 'layers.0.bias' [1]");
  CHECK_REFUSED(load({weight, bias, {"scale", DType::Float32, {3}}}),
                "not in the model: 'scale' [3]");
  CHECK_REFUSED(load({{weight.name, DType::Float32, {2, 1}}, bias}),
                "w.safetensors: tensor 'layers.0.weight' has the shape [2, 1], but the model's is "
                "[1, 2]");
  CHECK_REFUSED(load({{weight.name, DType::Int8, {1, 2}}, bias}), "holds int8");
}

} // namespace
} // namespace dtc::test
