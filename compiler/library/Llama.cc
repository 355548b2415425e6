// Llama, with the names, shapes and first values of Transformers' LlamaForCausalLM.

#include "compiler/library/LanguageModel.h"
#include "compiler/library/SplitLinear.h"

#include <array>
#include <format>

namespace dtc::compiler {
namespace {

using namespace std::string_view_literals;

/// Transformers 5 keeps the rotary settings in `rope_parameters`. Before, they stood at the top
/// level and in `rope_scaling`.
constexpr std::array kRotarySections = {"rope_scaling"sv, "rope_parameters"sv};

void checkPlainRotary(const Entry &section) {
  section.expectMapping();
  for (const std::string_view key : {"rope_type", "type"})
    if (const Entry type = section[key]; !type.isNull() && type.text() != "default")
      type.fail(std::format("'{}' scaling is not supported yet", type.text()));
  if (const Entry share = section["partial_rotary_factor"]; !share.isNull() && share.json() != 1)
    share.fail("changes the model's arithmetic, and is not supported");
}

/// The base that one layer of the config gives. As in Transformers, one in a section wins.
std::optional<double> findRotaryBase(const Entry &layer, bool mayContradict) {
  std::optional<double> base;
  for (const Entry &holder : {layer[kRotarySections[0]], layer[kRotarySections[1]], layer}) {
    const Entry theta = holder["rope_theta"];
    if (theta.isNull())
      continue;
    base = base.value_or(theta.real(kPositive));
    if (!mayContradict && theta.real(kPositive) != *base)
      theta.fail(std::format("is also given as {}", *base));
  }
  return base;
}

double readRotaryBase(Config &config) {
  const Entry job = config.layers().front();
  for (const std::string_view key : kRotarySections) {
    if (const Entry section = config.find(key); !section.isNull())
      checkPlainRotary(section);
    if (!job[key].isNull())
      job[key].expectKeys(
          std::array{"rope_theta"sv, "rope_type"sv, "type"sv, "partial_rotary_factor"sv});
  }
  config.refuse("partial_rotary_factor", 1);
  config.allow({"rope_theta"});

  const double base =
      findRotaryBase(job, /*mayContradict=*/false)
          .value_or(findRotaryBase(config.layers().back(), /*mayContradict=*/true).value_or(10000));
  config.record("rope_scaling", nullptr);
  config.record("rope_theta", base);
  config.record("rope_parameters", {{"rope_type", "default"}, {"rope_theta", base}});
  return base;
}

/// As in PyTorch, a negative index counts from the end.
std::optional<std::int64_t> readPaddingToken(Config &config, std::int64_t vocabulary) {
  const Entry entry = config.find("pad_token_id");
  if (entry.isNull())
    return std::nullopt;
  return (entry.integer(-vocabulary, vocabulary - 1) + vocabulary) % vocabulary;
}

/// Each member is read from the config as it is initialised, with Transformers' default.
struct LlamaSettings {
  Config &config;
  std::int64_t vocabulary = config.size("vocab_size", 32000);
  std::int64_t width = config.size("hidden_size", 4096);
  std::int64_t innerWidth = config.size("intermediate_size", 11008);
  std::int64_t layers = readLayerCount(config, "num_hidden_layers", 32);
  std::int64_t heads = config.size("num_attention_heads", 32);
  std::int64_t keyValueHeads = config.size("num_key_value_heads", heads);
  std::int64_t headSize = config.size("head_dim", width / heads);
  ActivationFunction activation = readActivation(config, "hidden_act", "silu");
  double rotaryBase = readRotaryBase(config);
  double epsilon = config.real("rms_norm_eps", 1e-6, kPositive);
  double deviation = config.real("initializer_range", 0.02, kPositive);
  double attentionDropout = config.real("attention_dropout", 0, kFraction);
  bool hasAttentionBias = config.flag("attention_bias", false);
  bool hasFeedForwardBias = config.flag("mlp_bias", false);
  bool isTied = config.flag("tie_word_embeddings", false);
  std::optional<std::int64_t> paddingToken = readPaddingToken(config, vocabulary);
};

LlamaSettings readSettings(Config &config) {
  const LlamaSettings settings{config};
  // Rotary positions have no end, so this one is only passed on.
  config.size("max_position_embeddings", 2048);
  config.allow({"pretraining_tp"});
  config.rejectUnknownKeys();
  config.record("architectures", {"LlamaForCausalLM"});

  if (settings.width % settings.heads != 0)
    config.find("num_attention_heads")
        .fail(
            std::format("{} heads do not divide hidden_size, {}", settings.heads, settings.width));
  if (settings.heads % settings.keyValueHeads != 0)
    config.find("num_key_value_heads")
        .fail(std::format("{} does not divide num_attention_heads, {}", settings.keyValueHeads,
                          settings.heads));
  if (settings.headSize % 2 != 0)
    config.find("head_dim")
        .fail(std::format("rotary embedding needs an even head size, not {}", settings.headSize));
  return settings;
}

class Llama {
public:
  Llama(Config &config, std::int64_t length)
      : settings(readSettings(config)), builder(config, length) {}

  Model build() {
    const std::string tableName = "model.embed_tokens.weight";
    const Value table = builder
                            .parameter(tableName, {settings.vocabulary, settings.width},
                                       Normal{settings.deviation, settings.paddingToken})
                            .split(0);

    Value x = embedding(table, builder.tokens(), settings.paddingToken);
    for (std::int64_t layer = 0; layer < settings.layers; ++layer)
      x = block(x, layer);
    x = norm(x, "model.norm");

    const WeightNaming naming = {.optionalPrefix = "model.",
                                 .bufferSuffixes = {"rotary_emb.inv_freq"}};
    return settings.isTied
               ? builder.finishTied(x, table, tableName, naming)
               : builder.finishUntied(x, settings.vocabulary, settings.deviation, naming);
  }

private:
  Value block(Value x, std::int64_t layer) {
    const std::string scopeName = std::format("layers.{}", layer);
    const auto scope = builder.scope(scopeName);
    const std::string name = "model." + scopeName;
    x = x + selfAttention(norm(x, name + ".input_layernorm"), name + ".self_attn");
    x = x + feedForward(norm(x, name + ".post_attention_layernorm"), name + ".mlp");
    return x.named(scopeName);
  }

  Value selfAttention(const Value &x, const std::string &name) {
    const bool hasBias = settings.hasAttentionBias;
    const auto headsOf = [&](const char *projection, std::int64_t heads) {
      return LanguageModelBuilder::splitHeads(
          project(x, name + projection, heads * settings.headSize, hasBias, Cut::Outputs), heads);
    };
    const Value query = rotary(headsOf(".q_proj", settings.heads), settings.rotaryBase);
    const Value key = rotary(headsOf(".k_proj", settings.keyValueHeads), settings.rotaryBase);
    const Value value = headsOf(".v_proj", settings.keyValueHeads);
    const Value mixed =
        attention(query, key, value, {.causal = true, .dropout = settings.attentionDropout});
    return project(LanguageModelBuilder::joinHeads(mixed), name + ".o_proj", settings.width,
                   hasBias, Cut::Inputs);
  }

  Value feedForward(const Value &x, const std::string &name) {
    const bool hasBias = settings.hasFeedForwardBias;
    const Value gate = project(x, name + ".gate_proj", settings.innerWidth, hasBias, Cut::Outputs);
    const Value up = project(x, name + ".up_proj", settings.innerWidth, hasBias, Cut::Outputs);
    return project(settings.activation(gate, Caller::current()) * up, name + ".down_proj",
                   settings.width, hasBias, Cut::Inputs);
  }

  Value project(const Value &x, const std::string &name, std::int64_t width, bool hasBias,
                Cut cut) {
    const Value weight =
        builder.parameter(name + ".weight", {width, x.shape().back()}, Normal{settings.deviation});
    if (!hasBias)
      return splitLinear(x, weight, std::nullopt, cut);
    return splitLinear(x, weight, builder.parameter(name + ".bias", {width}, Filled{0}), cut);
  }

  Value norm(const Value &x, const std::string &name) {
    return rmsNorm(x, builder.parameter(name + ".weight", {settings.width}, Filled{1}).unsplit(),
                   settings.epsilon);
  }

  LlamaSettings settings;
  LanguageModelBuilder builder;
};

} // namespace

Model buildLlama(Config &config, std::int64_t length) { return Llama(config, length).build(); }

} // namespace dtc::compiler
