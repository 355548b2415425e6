#include "compiler/library/HuggingFace.h"

#include "compiler/job/Checks.h"
#include "compiler/job/Yaml.h"
#include "compiler/library/LanguageModel.h"
#include "dtc/Models.h"

#include <array>
#include <format>
#include <map>
#include <set>

namespace dtc {
namespace compiler {
namespace {

/// What Transformers reads to tokenize, to apply a chat template and to generate.
constexpr std::array kCompanionFiles = {
    "added_tokens.json",       "chat_template.jinja", "chat_template.json",
    "generation_config.json",  "merges.txt",          "sentencepiece.bpe.model",
    "special_tokens_map.json", "spiece.model",        "tekken.json",
    "tiktoken.model",          "tokenizer.json",      "tokenizer.model",
    "tokenizer_config.json",   "vocab.json",          "vocab.txt"};
constexpr const char *kTemplatesFolder = "additional_chat_templates";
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
                "torch_dtype", "transformers.js_config", "transformers_version", "use_cache"});
  // Transformers would refuse to open an export that has anything else in these.
  for (const std::string_view key : {"bos_token_id", "eos_token_id"})
    if (const Entry ids = config.find(key); !ids.isNull())
      for (const Entry &id : ids.items())
        id.integer(-1, std::numeric_limits<std::int32_t>::max());
}

Model buildFromConfig(Config &config, std::int64_t length) {
  constexpr std::string_view kTypes = "the library has gpt2, llama and qwen2";
  const std::map<std::string, Model (*)(Config &, std::int64_t)> builders = {
      {"gpt2", buildGpt2}, {"llama", buildLlama}, {"qwen2", buildQwen2}};
  const Entry type = config.find("model_type");
  if (type.isNull())
    type.fail(std::format("is missing; {}", kTypes));
  if (!builders.contains(type.text()))
    type.fail(std::format("'{}' is not supported; {}", type.text(), kTypes));
  readCommonKeys(config);
  return builders.at(type.text())(config, length);
}

void attach(ModelContents &model, const std::string &name, std::string_view bytes) {
  format::AttachmentT &attachment = model.attachments.emplace_back();
  attachment.name = name;
  attachment.bytes.assign(bytes.begin(), bytes.end());
}

std::set<std::string> listCompanions(const std::filesystem::path &folder) {
  std::set<std::string> names;
  std::error_code ignored;
  for (const char *name : kCompanionFiles)
    if (std::filesystem::exists(folder / name, ignored))
      names.insert(name);
  for (const auto &entry : std::filesystem::directory_iterator(folder / kTemplatesFolder, ignored))
    if (entry.path().extension() == ".jinja")
      names.insert(kTemplatesFolder / entry.path().filename());
  return names;
}

void attachCompanions(ModelContents &model, const std::filesystem::path &folder) {
  for (const std::string &name : listCompanions(folder)) {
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
