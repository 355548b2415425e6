#pragma once

#include "runtime/checkpoint/Manifest.h"
#include "runtime/io/Safetensors.h"

#include <functional>
#include <map>

namespace dtc::runtime {

/// The path itself if it is a checkpoint, or else the newest one in that run folder.
std::filesystem::path findCheckpoint(const std::filesystem::path &runOrCheckpoint);

/// Reads a checkpoint. Any damage is an InputError that names the file.
class Checkpoint {
public:
  /// Checks that every piece is there, with its type and shape.
  explicit Checkpoint(std::filesystem::path folder);

  const Manifest &manifest() const { return contents; }

  using Consumer = std::function<void(std::span<const std::byte>)>;
  /// Hands over the whole tensor in row-major chunks. A bad checksum shows only after the chunks
  /// that it covers, so make nothing of them permanent until this returns.
  /// `replica` must be less than the tensor's `replicas`.
  void read(const SavedTensor &tensor, const Consumer &consume, std::int64_t replica = 0) const;
  MappedFile open(const SavedAttachment &attachment) const;

private:
  void openPieces(const SavedTensor &tensor);

  std::filesystem::path folder;
  Manifest contents;
  std::map<std::string, SafetensorsFile> files;
};

} // namespace dtc::runtime
