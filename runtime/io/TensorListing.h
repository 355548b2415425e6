#pragma once

#include "runtime/io/LazyTensor.h"

#include <filesystem>
#include <string>
#include <vector>

namespace dtc::runtime {

struct StoredTensor {
  std::string name;
  LazyTensor value;
  /// Absolute.
  std::filesystem::path file;
};

/// The tensors, sorted by name, of a safetensors file, of a *.index.json that lists shards, or of
/// a Hugging Face folder that has either. Reads headers only. Throws InputError.
std::vector<StoredTensor> listTensors(const std::filesystem::path &source);

LazyTensors valuesOf(const std::vector<StoredTensor> &tensors);

} // namespace dtc::runtime
