// Llama and Qwen2, with the names, shapes and first values of Transformers' LlamaForCausalLM and
// Qwen2ForCausalLM. They differ in their biases and their defaults.

#include "compiler/library/LanguageModel.h"
#include "compiler/library/Rotary.h"
#include "compiler/library/SplitLinear.h"

#include <array>
#include <format>

namespace dtc::compiler {
namespace {

using namespace std::string_view_literals;

/// Bounds the table of rotary frequencies.
constexpr std::int64_t kMaxHeadSize = 1 << 16;

struct Defaults {
  std::int64_t vocabulary;
  std::int64_t innerWidth;
  std::int64_t positions;
};

struct Biases {
  bool queryKeyValue = false;
  bool attentionOutput = false;
  bool feedForward = false;
};

/// As in PyTorch, a negative index counts from the end.
std::optional<std::int64_t> readPaddingToken(Config &config, std::int64_t vocabulary) {
  const Entry entry = config.find("pad_token_id");
  if (entry.isNull())
    return std::nullopt;
  return (entry.integer(-vocabulary, vocabulary - 1) + vocabulary) % vocabulary;
}

/// Each member after `biases` is read from the config as it is initialised, with Transformers'
/// default.
struct LlamaSettings {
  Config &config;
  Defaults defaults;
  Biases biases;
  std::int64_t vocabulary = config.size("vocab_size", defaults.vocabulary);
  std::int64_t width = config.size("hidden_size", 4096);
  std::int64_t innerWidth = config.size("intermediate_size", defaults.innerWidth);
  std::int64_t layers = readLayerCount(config, "num_hidden_layers", 32);
  std::int64_t heads = config.size("num_attention_heads", 32);
  std::int64_t keyValueHeads = config.size("num_key_value_heads", heads);
  std::int64_t headSize = config.size("head_dim", width / heads);
  ActivationFunction activation = readActivation(config, "hidden_act", "silu");
  Rotary rotary = Rotary::read(config, config.size("max_position_embeddings", defaults.positions));
  double epsilon = config.real("rms_norm_eps", 1e-6, kPositive);
  double deviation = config.real("initializer_range", 0.02, kPositive);
  double attentionDropout = config.real("attention_dropout", 0, kFraction);
  bool isTied = config.flag("tie_word_embeddings", false);
  std::optional<std::int64_t> paddingToken = readPaddingToken(config, vocabulary);
};

void checkHeads(Config &config, const LlamaSettings &settings) {
  if (settings.heads % settings.keyValueHeads != 0)
    config.find("num_key_value_heads")
        .fail(std::format("{} does not divide num_attention_heads, {}", settings.keyValueHeads,
                          settings.heads));
  if (settings.headSize % 2 != 0 || settings.headSize < 2 || settings.headSize > kMaxHeadSize)
    config.find("head_dim")
        .fail(std::format("rotary embedding needs an even head size from 2 to {}, not {}",
                          kMaxHeadSize, settings.headSize));
}

LlamaSettings readLlama(Config &config) {
  const bool hasAttentionBias = config.flag("attention_bias", false);
  const LlamaSettings settings{
      .config = config,
      .defaults = {.vocabulary = 32000, .innerWidth = 11008, .positions = 2048},
      .biases = {.queryKeyValue = hasAttentionBias,
                 .attentionOutput = hasAttentionBias,
                 .feedForward = config.flag("mlp_bias", false)}};
  // SmolLM2 has the last two, and Transformers reads neither.
  config.allow({"pretraining_tp", "is_llama_config", "rope_interleaved"});
  config.rejectUnknownKeys();
  config.record("architectures", {"LlamaForCausalLM"});

  if (settings.width % settings.heads != 0)
    config.find("num_attention_heads")
        .fail(
            std::format("{} heads do not divide hidden_size, {}", settings.heads, settings.width));
  checkHeads(config, settings);
  return settings;
}

/// Whether any layer is marked to use the sliding window.
bool hasSlidingLayers(Config &config, std::int64_t layers) {
  const Entry first = config.find("max_window_layers");
  const Entry types = config.find("layer_types");
  if (types.isNull())
    return (first.isNull() ? 28 : first.integer(0, kMaxSize)) < layers;
  if (!types.json().is_array() || std::ssize(types.json()) != layers)
    types.fail(std::format("expected null, or a list of {} types, one for each layer", layers));
  bool slides = false;
  for (const Entry &type : types.items())
    slides |= type.choice(std::array{"full_attention"sv, "sliding_attention"sv}) == 1;
  return slides;
}

/// Qwen2.5's configs describe a window and switch it off. One that spans a row hides nothing
/// either.
void refuseActiveWindow(Config &config, std::int64_t layers, std::int64_t length) {
  const bool isOn = config.flag("use_sliding_window", false);
  const Entry given = config.find("sliding_window");
  if (!hasSlidingLayers(config, layers) || !isOn ||
      (given.isNull() && config.has("sliding_window")))
    return;
  if (const std::int64_t window = given.isNull() ? 4096 : given.integer(1, kMaxSize);
      window < length)
    config.find("use_sliding_window")
        .fail(std::format("a sliding_window of {} changes the arithmetic on rows of {} tokens, and "
                          "is not supported",
                          window, length));
}

LlamaSettings readQwen2(Config &config, std::int64_t length) {
  // Null means as many as there are heads, as for Llama, but no key at all means 32.
  const bool lacksKeyValueHeads = !config.has("num_key_value_heads");
  LlamaSettings settings{
      .config = config,
      .defaults = {.vocabulary = 151936, .innerWidth = 22016, .positions = 32768},
      .biases = {.queryKeyValue = true}};
  if (lacksKeyValueHeads)
    settings.keyValueHeads = config.size("num_key_value_heads", 32);
  refuseActiveWindow(config, settings.layers, length);
  config.allow({"use_mrope"});
  config.rejectUnknownKeys();
  config.record("architectures", {"Qwen2ForCausalLM"});
  checkHeads(config, settings);
  return settings;
}

class Llama {
public:
  Llama(const LlamaSettings &settings, std::int64_t length)
      : settings(settings), builder(settings.config, length) {}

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
    const bool hasBias = settings.biases.queryKeyValue;
    const auto headsOf = [&](const char *projection, std::int64_t heads) {
      return LanguageModelBuilder::splitHeads(
          project(x, name + projection, heads * settings.headSize, hasBias, Cut::Outputs), heads);
    };
    const Value query = settings.rotary.apply(headsOf(".q_proj", settings.heads));
    const Value key = settings.rotary.apply(headsOf(".k_proj", settings.keyValueHeads));
    const Value value = headsOf(".v_proj", settings.keyValueHeads);
    const Value mixed =
        attention(query, key, value, {.causal = true, .dropout = settings.attentionDropout});
    return project(LanguageModelBuilder::joinHeads(mixed), name + ".o_proj", settings.width,
                   settings.biases.attentionOutput, Cut::Inputs);
  }

  Value feedForward(const Value &x, const std::string &name) {
    const bool hasBias = settings.biases.feedForward;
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

Model buildLlama(Config &config, std::int64_t length) {
  return Llama(readLlama(config), length).build();
}

Model buildQwen2(Config &config, std::int64_t length) {
  return Llama(readQwen2(config, length), length).build();
}

} // namespace dtc::compiler
