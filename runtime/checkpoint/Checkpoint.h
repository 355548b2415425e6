#pragma once

#include "runtime/checkpoint/Manifest.h"
#include "runtime/io/LazyTensor.h"
#include "runtime/io/Safetensors.h"

#include <map>

namespace dtc::runtime {

/// The N of a folder named step-N, or else -1.
std::int64_t stepOf(const std::filesystem::path &checkpoint);
std::filesystem::path checkpointPath(const std::filesystem::path &runFolder, std::int64_t step);
/// A run's checkpoints, newest first. Some may be damaged.
std::vector<std::filesystem::path> listCheckpoints(const std::filesystem::path &runFolder);
/// What a path that the user gave stands for: itself if it is a checkpoint, or else those in it,
/// newest first. Throws InputError if there is none.
std::vector<std::filesystem::path> findCheckpoints(const std::filesystem::path &runOrCheckpoint);

/// A sentence for the end of an error. The path is empty if there is none.
std::string describeLastGood(const std::filesystem::path &checkpoint);

/// Reads a checkpoint, and opens no file before it is needed. Any damage is an InputError that
/// names the file.
class Checkpoint {
public:
  explicit Checkpoint(std::filesystem::path folder);
  Checkpoint(const Checkpoint &) = delete;
  Checkpoint &operator=(const Checkpoint &) = delete;

  const std::filesystem::path &path() const { return folder; }
  const Manifest &manifest() const { return contents; }

  /// Reads all of it, and compares the checksum. Nothing else does.
  void verify(const Piece &piece, DType type) const;

  /// The value of one replica, from 0 to the tensor's `replicas`. This must outlive it.
  LazyTensor valueOf(const SavedTensor &tensor, std::int64_t replica) const;
  /// One value for all replicas: the mean of float32 values, and otherwise the first.
  LazyTensor commonValueOf(const SavedTensor &tensor) const;
  /// Verifies it too.
  MappedFile open(const SavedAttachment &attachment) const;

private:
  LazyTensor open(const Piece &piece, DType type) const;

  std::filesystem::path folder;
  Manifest contents;
  mutable std::map<std::string, SafetensorsFile> files;
};

} // namespace dtc::runtime
