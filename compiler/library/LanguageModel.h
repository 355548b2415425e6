// What the library's language models share.
#pragma once

#include "compiler/builder/ModelContents.h"
#include "compiler/library/Config.h"
#include "dtc/Model.h"

namespace dtc::compiler {

/// Each reads its keys from `config`, and predicts `length` tokens of a row.
Model buildGpt2(Config &config, std::int64_t length);
Model buildLlama(Config &config, std::int64_t length);
Model buildQwen2(Config &config, std::int64_t length);

using ActivationFunction = Value (*)(const Value &, Caller);

/// By Transformers' names.
ActivationFunction readActivation(Config &config, std::string_view key,
                                  const std::string &fallback);
std::int64_t readLayerCount(Config &config, std::string_view key, std::int64_t fallback,
                            std::string_view alias = {});

/// A builder with a language model's inputs: `input_ids` and `labels`, unshifted.
class LanguageModelBuilder : public ModelBuilder {
public:
  LanguageModelBuilder(const Config &config, std::int64_t length);

  /// [rows, length]: all of a row's tokens but the last.
  const Value &tokens() const { return ids; }
  /// [rows, length, heads * size] to [rows, length, heads, size], and back.
  static Value splitHeads(const Value &input, std::int64_t heads);
  static Value joinHeads(const Value &input);

  /// Adds the head, `lm_head.weight`, and the loss of predicting each next label.
  Model finishUntied(const Value &hidden, std::int64_t vocabulary, double deviation,
                     WeightNaming naming);
  /// The same with the embedding `table`, which is called `tableName`, as the head.
  Model finishTied(const Value &hidden, const Value &table, const std::string &tableName,
                   WeightNaming naming);

private:
  Model finishWithHead(const Value &hidden, const Value &head, WeightNaming naming);

  Value ids;
  Value targets;
};

} // namespace dtc::compiler
