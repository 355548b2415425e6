#pragma once

#include "compiler/builder/ModelContents.h"

#include <filesystem>
#include <vector>

namespace dtc::compiler {

/// Finds each of the model's parameters among the tensors of `source`. A tensor that is missing,
/// left over, or of another shape is an InputError.
std::vector<format::WeightSourceT> matchWeights(const ModelContents &model,
                                                const std::filesystem::path &source);
std::vector<format::WeightSourceT> matchWeights(const ModelContents &model,
                                                const TensorViews &views);

} // namespace dtc::compiler
