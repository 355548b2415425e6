// What `dtc export` does: from a checkpoint to a model that other programs open.
#pragma once

#include "dtc/Tensor.h"

#include <filesystem>
#include <string>
#include <vector>

namespace dtc {

struct ExportOptions {
  /// A checkpoint, or a folder whose newest whole one is meant.
  std::filesystem::path source;
  /// A folder, which is created if it is missing.
  std::filesystem::path destination;
  /// Of the floating-point tensors. Others keep theirs, as does a batch norm's count.
  DType type = DType::Float32;
  /// Writes this state of each parameter, such as "moment1" or "ema", under the parameter's name.
  std::string state;
  /// A file of AOA statements, if any. A cast there wins over `type`.
  std::filesystem::path aoa;
  /// Whether files in the destination may be replaced.
  bool force = false;
};

struct ExportResult {
  /// The one that was read.
  std::filesystem::path checkpoint;
  /// The model.safetensors that was written.
  std::filesystem::path weights;
  /// Damaged checkpoints that were skipped.
  std::vector<std::string> warnings;
};

/// Writes every parameter whole, and a Hugging Face model's config and tokenizer beside them. One
/// process does it alone, and never holds a whole tensor. Bad input throws InputError.
ExportResult exportModel(const ExportOptions &options);

} // namespace dtc
