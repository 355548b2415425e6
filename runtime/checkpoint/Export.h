#pragma once

#include "dtc/Tensor.h"

#include <filesystem>
#include <string>

namespace dtc::runtime {

struct ExportOptions {
  /// A run folder or a checkpoint.
  std::filesystem::path source;
  std::filesystem::path destination;
  /// Of the floating-point tensors. Others keep theirs.
  DType type = DType::Float32;
  /// Instead of the parameters, write each one's state "<parameter>:<state>" under its name.
  std::string state;
  /// A file of AOA statements, if any. A cast there wins over `type`.
  std::filesystem::path aoa;
  /// Whether files in the destination may be replaced.
  bool force = false;
};

struct ExportResult {
  std::filesystem::path checkpoint;
  std::filesystem::path weights;
};

/// Writes model.safetensors, a chunk at a time, and the model's attachments beside it.
ExportResult exportModel(const ExportOptions &options);

} // namespace dtc::runtime
