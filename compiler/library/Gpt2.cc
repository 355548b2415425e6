// GPT-2, with the names, shapes and first values of Transformers' GPT2LMHeadModel.

#include "compiler/library/LanguageModel.h"
#include "compiler/library/SplitLinear.h"

#include <cmath>
#include <format>

namespace dtc::compiler {
namespace {

/// Each member is read from the config as it is initialised, with Transformers' default.
struct Gpt2Settings {
  Config &config;
  std::int64_t vocabulary = config.size("vocab_size", 50257);
  std::int64_t positions = config.size("n_positions", 1024, "max_position_embeddings");
  std::int64_t width = config.size("n_embd", 768, "hidden_size");
  std::int64_t layers = readLayerCount(config, "n_layer", 12, "num_hidden_layers");
  std::int64_t heads = config.size("n_head", 12, "num_attention_heads");
  std::int64_t innerWidth = config.size("n_inner", 4 * width);
  ActivationFunction activation = readActivation(config, "activation_function", "gelu_new");
  double residualDropout = config.real("resid_pdrop", 0.1, kFraction);
  double embeddingDropout = config.real("embd_pdrop", 0.1, kFraction);
  double attentionDropout = config.real("attn_pdrop", 0.1, kFraction);
  double epsilon = config.real("layer_norm_epsilon", 1e-5, kPositive);
  double deviation = config.real("initializer_range", 0.02, kPositive);
  bool scalesByHeadSize = config.flag("scale_attn_weights", true);
  bool scalesByDepth = config.flag("scale_attn_by_inverse_layer_idx", false);
  bool isTied = config.flag("tie_word_embeddings", true);
};

Gpt2Settings readSettings(Config &config, std::int64_t length) {
  const Gpt2Settings settings{config};
  config.allow({"n_ctx", "pad_token_id", "reorder_and_upcast_attn", "summary_activation",
                "summary_first_dropout", "summary_proj_to_labels", "summary_type",
                "summary_use_proj"});
  config.rejectUnknownKeys();
  config.record("architectures", {"GPT2LMHeadModel"});

  if (settings.width % settings.heads != 0)
    config.find("n_head", "num_attention_heads")
        .fail(std::format("{} heads do not divide n_embd, {}", settings.heads, settings.width));
  if (length > settings.positions)
    config.find("n_positions", "max_position_embeddings")
        .fail(std::format("the model has {} positions, but the data's sequence_length is {}",
                          settings.positions, length));
  return settings;
}

class Gpt2 {
public:
  Gpt2(Config &config, std::int64_t length)
      : settings(readSettings(config, length)), length(length), builder(config, length) {}

  Model build() {
    const std::string tableName = "transformer.wte.weight";
    const Value table =
        builder
            .parameter(tableName, {settings.vocabulary, settings.width}, Normal{settings.deviation})
            .split(0);
    const Value places =
        builder
            .parameter("transformer.wpe.weight", {settings.positions, settings.width},
                       Normal{settings.deviation})
            .unsplit();

    Value x = embedding(table, builder.tokens());
    x = dropout(x + slice(places, 0, 0, length), settings.embeddingDropout);
    for (std::int64_t layer = 0; layer < settings.layers; ++layer)
      x = block(x, layer);
    x = norm(x, "transformer.ln_f");

    const WeightNaming naming = {.optionalPrefix = "transformer.",
                                 .bufferSuffixes = {".attn.bias", ".attn.masked_bias"}};
    return settings.isTied
               ? builder.finishTied(x, table, tableName, naming)
               : builder.finishUntied(x, settings.vocabulary, settings.deviation, naming);
  }

private:
  Value block(Value x, std::int64_t layer) {
    const std::string scopeName = std::format("layers.{}", layer);
    const auto scope = builder.scope(scopeName);
    const std::string name = std::format("transformer.h.{}", layer);
    x = x + selfAttention(norm(x, name + ".ln_1"), name + ".attn", layer);
    x = x + feedForward(norm(x, name + ".ln_2"), name + ".mlp");
    return x.named(scopeName);
  }

  Value selfAttention(const Value &x, const std::string &name, std::int64_t layer) {
    const std::int64_t width = settings.width;
    const Value fused =
        project(x, name + ".c_attn", 3 * width, settings.deviation, Cut::Outputs, /*groups=*/3);
    const auto part = [&](std::int64_t index) {
      return LanguageModelBuilder::splitHeads(slice(fused, -1, index * width, (index + 1) * width),
                                              settings.heads);
    };
    const Value query = part(0);
    const Value key = part(1);
    const Value value = part(2);

    const std::int64_t headSize = width / settings.heads;
    const double scale = (settings.scalesByHeadSize ? 1 / std::sqrt(headSize) : 1) /
                         static_cast<double>(settings.scalesByDepth ? layer + 1 : 1);
    const Value mixed = attention(
        query, key, value, {.causal = true, .scale = scale, .dropout = settings.attentionDropout});
    return residualBranch(LanguageModelBuilder::joinHeads(mixed), name);
  }

  Value feedForward(const Value &x, const std::string &name) {
    const Value inner =
        project(x, name + ".c_fc", settings.innerWidth, settings.deviation, Cut::Outputs);
    return residualBranch(settings.activation(inner, Caller::current()), name);
  }

  /// Each of the 2 * layers branches starts smaller, so that their sum does not grow with depth.
  Value residualBranch(const Value &x, const std::string &name) {
    const double deviation = settings.deviation / std::sqrt(2 * settings.layers);
    return dropout(project(x, name + ".c_proj", settings.width, deviation, Cut::Inputs),
                   settings.residualDropout);
  }

  Value project(const Value &x, const std::string &name, std::int64_t width, double deviation,
                Cut cut, std::int64_t groups = 1) {
    const Value weight =
        builder.parameter(name + ".weight", {x.shape().back(), width}, Normal{deviation});
    const Value bias = builder.parameter(name + ".bias", {width}, Filled{0});
    return splitLinear(x, weight, bias, cut, WeightLayout::InOut, groups);
  }

  Value norm(const Value &x, const std::string &name) {
    const Value weight = builder.parameter(name + ".weight", {settings.width}, Filled{1}).unsplit();
    const Value bias = builder.parameter(name + ".bias", {settings.width}, Filled{0}).unsplit();
    return layerNorm(x, weight, bias, settings.epsilon);
  }

  Gpt2Settings settings;
  std::int64_t length;
  LanguageModelBuilder builder;
};

} // namespace

Model buildGpt2(Config &config, std::int64_t length) { return Gpt2(config, length).build(); }

} // namespace dtc::compiler
