// The model library. docs/models.md lists what it supports. Bad settings throw InputError.
#pragma once

#include "dtc/Job.h"
#include "dtc/Model.h"

#include <cstdint>
#include <string>

namespace dtc::models {

/// Takes `x`, and `y` unless the loss is the mean. Its parameters are `layers.N.weight` and
/// `layers.N.bias`, and start as those of PyTorch's nn.Linear do.
Model mlp(const MlpSettings &settings = {});

/// A language model with new weights, from Hugging Face keys as JSON or YAML. It takes `input_ids`
/// and `labels`, both unshifted and with `sequenceLength` + 1 tokens in a row.
Model fromConfig(const std::string &config, std::int64_t sequenceLength);

/// The same with the config and weights of a Hugging Face folder, or of a model in the local hub
/// cache. `overrides` replaces keys of its config.
Model fromPretrained(const std::string &folderOrName, std::int64_t sequenceLength,
                     const std::string &overrides = "");

} // namespace dtc::models
