#include "runtime/checkpoint/Checkpoint.h"

#include "dtc/Error.h"
#include "runtime/io/Checksum.h"

#include <algorithm>
#include <charconv>
#include <format>

namespace fs = std::filesystem;

namespace dtc::runtime {
namespace {

constexpr std::string_view kStepPrefix = "step-";

std::vector<fs::path> listSteps(const fs::path &folder) {
  std::vector<fs::path> found;
  std::error_code error;
  for (const fs::directory_entry &entry : fs::directory_iterator(folder, error))
    if (stepOf(entry.path()) >= 0)
      found.push_back(entry.path());
  // To take a folder that is out of reach for an empty one would start its run again.
  if (std::error_code ignored;
      error && fs::symlink_status(folder, ignored).type() != fs::file_type::not_found)
    throw InputError(std::format("{}: cannot list: {}", folder.string(), error.message()));
  std::ranges::sort(found, std::greater(), stepOf);
  return found;
}

} // namespace

std::int64_t stepOf(const fs::path &checkpoint) {
  const std::string name = (checkpoint / "").parent_path().filename();
  if (!name.starts_with(kStepPrefix))
    return -1;
  std::int64_t step = -1;
  const char *end = name.data() + name.size();
  return std::from_chars(name.data() + kStepPrefix.size(), end, step).ptr == end ? step : -1;
}

fs::path checkpointPath(const fs::path &runFolder, std::int64_t step) {
  return runFolder / kCheckpointsFolder / std::format("{}{}", kStepPrefix, step);
}

std::vector<fs::path> listCheckpoints(const fs::path &runFolder) {
  return listSteps(runFolder / kCheckpointsFolder);
}

std::vector<fs::path> findCheckpoints(const fs::path &runOrCheckpoint) {
  std::error_code ignored;
  if (!fs::is_directory(runOrCheckpoint, ignored))
    throw InputError(std::format("{}: no such folder", runOrCheckpoint.string()));
  if (fs::exists(runOrCheckpoint / kManifestName, ignored))
    return {runOrCheckpoint};
  for (const fs::path &parent : {runOrCheckpoint / kCheckpointsFolder, runOrCheckpoint})
    if (std::vector<fs::path> found = listSteps(parent); !found.empty())
      return found;
  throw InputError(std::format("{}: has no checkpoint: neither {} nor {}/{}N. A run writes one "
                               "after its last step, unless the job says `checkpoint: false`",
                               runOrCheckpoint.string(), kManifestName, kCheckpointsFolder,
                               kStepPrefix));
}

std::string describeLastGood(const fs::path &checkpoint) {
  return checkpoint.empty() ? "The run has no checkpoint"
                            : "The last good checkpoint is " + checkpoint.string();
}

Checkpoint::Checkpoint(fs::path folder)
    : folder(std::move(folder)), contents(readManifest(this->folder)) {}

LazyTensor Checkpoint::open(const Piece &piece, DType type) const {
  const SafetensorsFile &file = files.try_emplace(piece.file, folder / piece.file).first->second;
  const TensorView &stored = file.tensor(piece.key);
  if (stored.type != type || stored.shape != piece.box.shape)
    file.file().fail(std::format("tensor '{}' is {} {}, but the manifest says {} {}", piece.key,
                                 toString(stored.type), toString(stored.shape), toString(type),
                                 toString(piece.box.shape)));
  return mapped(stored, file.file());
}

void Checkpoint::verify(const Piece &piece, DType type) const {
  Checksum checksum;
  stream(open(piece, type), [&](std::span<std::byte> chunk) { checksum.update(chunk); });
  if (checksum.digest() != piece.checksum)
    throw InputError(std::format("{}: is damaged: tensor '{}' fails its checksum",
                                 (folder / piece.file).string(), piece.key));
}

LazyTensor Checkpoint::valueOf(const SavedTensor &tensor, std::int64_t replica) const {
  std::vector<Part> parts;
  for (const Piece &piece : tensor.pieces) {
    const auto read = [this, &piece, &tensor](const Box &box, std::span<std::byte> bytes) {
      open(piece, tensor.type).read(box, bytes);
    };
    if (piece.replica == replica)
      parts.push_back({.offset = piece.box.offset, .tensor = {tensor.type, piece.box.shape, read}});
  }
  return assemble(tensor.type, tensor.shape, std::move(parts));
}

LazyTensor Checkpoint::commonValueOf(const SavedTensor &tensor) const {
  if (tensor.replicas == 1 || tensor.type != DType::Float32)
    return valueOf(tensor, 0);
  std::vector<LazyTensor> values;
  values.reserve(tensor.replicas);
  for (std::int64_t replica = 0; replica < tensor.replicas; ++replica)
    values.push_back(valueOf(tensor, replica));
  return mean(std::move(values));
}

MappedFile Checkpoint::open(const SavedAttachment &attachment) const {
  MappedFile file(folder / kAttachmentsFolder / attachment.name);
  if (checksumOf(file.bytes()) != attachment.checksum)
    file.fail("is damaged: it fails its checksum");
  return file;
}

} // namespace dtc::runtime
