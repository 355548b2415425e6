#pragma once

#include "dtc/Model.h"
#include "runtime/format/Program_generated.h"

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace dtc::compiler {

/// Where the user asked for a library model. Its errors point there, and not into dtc's sources.
struct Place {
  std::string text;
};

/// How weight files may differ from a model's own list of parameters.
struct WeightNaming {
  /// Files saved from the model without its head lack this start of each name.
  std::string optionalPrefix;
  /// The ends of the names of buffers that are not parameters.
  std::vector<std::string> bufferSuffixes;
  /// For a tied parameter, the other name that it may be stored under, instead or as well.
  std::map<std::string, std::string> tiedNames;
};

/// A model is kept as text, so that each compilation has an MLIR context of its own.
struct ModelContents {
  /// Verified IR, and the file name that its errors carry.
  std::string source;
  std::string sourceName;
  std::vector<Declaration> inputs;
  std::vector<Declaration> parameters;

  WeightNaming naming;
  /// A parameter with none is drawn from the seed.
  std::vector<format::WeightSourceT> weights;
  std::optional<format::WeightMappingT> mapping;
  /// If set, `weights` name its tensors, and no file. It owns their bytes.
  std::shared_ptr<const TensorViews> weightsInMemory;
  std::vector<format::AttachmentT> attachments;
};

} // namespace dtc::compiler
