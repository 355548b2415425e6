#pragma once

#include "dtc/Tensor.h"

#include <filesystem>
#include <string>
#include <vector>

namespace dtc::runtime {

struct StoredTensor {
  std::string name;
  DType type = DType::Float32;
  Shape shape;
  /// Absolute.
  std::filesystem::path file;
};

/// The tensors, sorted by name, of a safetensors file, of a *.index.json that lists shards, or of
/// a Hugging Face folder that has either. Reads headers only. Throws InputError.
std::vector<StoredTensor> listTensors(const std::filesystem::path &source);

} // namespace dtc::runtime
