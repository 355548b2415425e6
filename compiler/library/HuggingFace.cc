#include "compiler/library/HuggingFace.h"

#include "compiler/job/Checks.h"
#include "compiler/job/Yaml.h"
#include "compiler/library/LanguageModel.h"
#include "dtc/Models.h"

#include <array>
#include <format>

namespace dtc {
namespace compiler {
namespace {

constexpr std::array kCompanionFiles = {
    "added_tokens.json", "chat_template.jinja",     "generation_config.json",
    "merges.txt",        "special_tokens_map.json", "tokenizer.json",
    "tokenizer.model",   "tokenizer_config.json",   "vocab.json"};
constexpr std::size_t kMaxCompanionBytes = std::size_t{128} << 20;

/// The keys that every type of model inherits.
void readCommonKeys(Config &config) {
  config.refuse("add_cross_attention", false);
  config.refuse("is_causal", true);
  config.refuse("is_encoder_decoder", false);
  config.refuse("pruned_heads", Json::object());
  config.refuse("quantization_config");
  config.allow({"_name_or_path", "architectures", "bos_token_id", "chunk_size_feed_forward",
                "dtype", "eos_token_id", "id2label", "label2id", "output_attentions",
                "output_hidden_states", "problem_type", "return_dict", "task_specific_params",
                "torch_dtype", "transformers_version", "use_cache"});
  // Transformers would refuse to open an export that has anything else in these.
  for (const std::string_view key : {"bos_token_id", "eos_token_id"})
    if (const Entry ids = config.find(key); !ids.isNull())
      for (const Entry &id : ids.items())
        id.integer(-1, std::numeric_limits<std::int32_t>::max());
}

Model buildFromConfig(Config &config, std::int64_t length) {
  const Entry type = config.find("model_type");
  if (type.isNull())
    type.fail("is missing; give gpt2 or llama");
  if (type.text() != "gpt2" && type.text() != "llama")
    type.fail(std::format("'{}' is not supported{}; the library has gpt2 and llama", type.text(),
                          type.text() == "qwen2" ? " yet" : ""));
  readCommonKeys(config);
  return type.text() == "gpt2" ? buildGpt2(config, length) : buildLlama(config, length);
}

void attach(ModelContents &model, const std::string &name, std::string_view bytes) {
  format::AttachmentT &attachment = model.attachments.emplace_back();
  attachment.name = name;
  attachment.bytes.assign(bytes.begin(), bytes.end());
}

void attachCompanions(ModelContents &model, const std::filesystem::path &folder) {
  for (const char *name : kCompanionFiles) {
    if (std::error_code ignored; !std::filesystem::exists(folder / name, ignored))
      continue;
    const runtime::MappedFile file(folder / name);
    if (file.bytes().size() > kMaxCompanionBytes)
      file.fail(std::format("is over the limit of {} bytes", kMaxCompanionBytes));
    attach(model, name, file.text());
  }
}

ModelSettings checked(const ModelSettings &settings, std::int64_t length) {
  return checkedSettings({.model = settings, .data = {.sequenceLength = length}}).model;
}

} // namespace

Model buildHuggingFaceModel(ModelSettings &settings, const Origins &origins, std::int64_t length) {
  Config config(settings.pretrained, settings.config, origins);
  ModelContents model = buildFromConfig(config, length).contents();
  attach(model, "config.json",
         config.resolved().dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
  if (settings.pretrained.empty())
    settings.config = printYaml(config.resolved());
  else
    attachCompanions(model, settings.pretrained);
  return Model(std::move(model));
}

} // namespace compiler

Model models::fromConfig(const std::string &config, std::int64_t sequenceLength) {
  ModelSettings settings = compiler::checked({.config = config}, sequenceLength);
  return compiler::buildHuggingFaceModel(settings, {}, sequenceLength);
}

Model models::fromPretrained(const std::string &folderOrName, std::int64_t sequenceLength,
                             const std::string &overrides) {
  ModelSettings settings =
      compiler::checked({.config = overrides, .pretrained = folderOrName}, sequenceLength);
  return compiler::buildHuggingFaceModel(settings, {}, sequenceLength)
      .withWeights(settings.pretrained);
}

} // namespace dtc
