// What a checkpoint holds. This is a stored format: docs/checkpoints.md specifies it.
#pragma once

#include "runtime/format/Program_generated.h"
#include "runtime/io/Box.h"

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace dtc::runtime {

inline constexpr std::int64_t kCheckpointVersion = 1;
inline constexpr std::string_view kManifestName = "manifest.json";
/// Inside a run folder.
inline constexpr std::string_view kCheckpointsFolder = "checkpoints";
inline constexpr std::string_view kAbandonedFolder = "abandoned";
/// Inside a checkpoint.
inline constexpr std::string_view kAttachmentsFolder = "attachments";

/// A box cut from a logical tensor, stored as a tensor of one rank's safetensors file.
struct Piece {
  std::string file;
  std::string key;
  Box box;
  std::string checksum;
  /// Whose value it is a part of.
  std::int64_t replica = 0;
};

struct SavedTensor {
  std::string name;
  format::Role role = format::Role::Parameter;
  /// The parameter that it belongs to, or empty.
  std::string like;
  /// Whether it is another version of that parameter.
  bool isShadow = false;
  DType type = DType::Float32;
  Shape shape;
  /// How many values it has: one for all replicas, or one for each.
  std::int64_t replicas = 1;
  std::vector<Piece> pieces;
};

struct SavedAttachment {
  std::string name;
  std::string checksum;
};

/// Enough to find the next row, and to notice that the data has changed.
struct DataPosition {
  /// Rows taken, over all epochs.
  std::int64_t position = 0;
  std::int64_t rowsPerEpoch = 0;
  std::string fingerprint;
  /// From a caller that feeds its own batches, in place of the last two.
  std::string note;
};

struct Manifest {
  std::int64_t step = 0;
  std::int64_t ranks = 1;
  DataPosition data;
  /// As YAML, with all defaults filled in.
  std::string job;
  std::vector<SavedTensor> tensors;
  std::vector<SavedAttachment> attachments;
};

/// Inside a checkpoint.
std::string pieceFileOf(int rank);

/// Throws InputError unless a manifest can hold it unchanged.
void checkNote(const std::string &note);

/// Writes the manifest and its own checksum into a checkpoint's folder.
void writeManifest(const Manifest &manifest, const std::filesystem::path &folder);
/// Throws InputError if it is damaged or of a later version, if it names a file outside the folder,
/// or if a tensor's pieces do not fill it.
Manifest readManifest(const std::filesystem::path &folder);

/// Whether `name`, joined to a folder, stays inside it at some depth.
bool isInnerPath(const std::filesystem::path &name);

} // namespace dtc::runtime
