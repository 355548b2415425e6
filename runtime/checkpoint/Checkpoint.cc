#include "runtime/checkpoint/Checkpoint.h"

#include "dtc/Error.h"
#include "runtime/checkpoint/Checksum.h"

#include <algorithm>
#include <charconv>
#include <format>
#include <ranges>

namespace fs = std::filesystem;

namespace dtc::runtime {
namespace {

/// The N of a folder named step-N, or else -1.
std::int64_t stepOf(const fs::path &folder) {
  const std::string name = folder.filename();
  if (!name.starts_with(kStepPrefix))
    return -1;
  std::int64_t step = -1;
  const char *end = name.data() + name.size();
  return std::from_chars(name.data() + kStepPrefix.size(), end, step).ptr == end ? step : -1;
}

auto piecesOf(const SavedTensor &tensor, std::int64_t replica) {
  return std::views::filter(tensor.pieces,
                            [replica](const Piece &piece) { return piece.replica == replica; });
}

/// Whether a replica's pieces, one after another, are the tensor's elements in row-major order.
bool isConcatenation(const SavedTensor &tensor, std::int64_t replica) {
  auto pieces = piecesOf(tensor, replica);
  if (tensor.shape.empty())
    return std::ranges::distance(pieces) == 1;
  std::int64_t next = 0;
  for (const Piece &piece : pieces) {
    if (piece.offset.front() != next ||
        !std::equal(piece.shape.begin() + 1, piece.shape.end(), tensor.shape.begin() + 1))
      return false;
    next += piece.shape.front();
  }
  return !pieces.empty() && next == tensor.shape.front();
}

} // namespace

fs::path findCheckpoint(const fs::path &runOrCheckpoint) {
  std::error_code ignored;
  if (!fs::is_directory(runOrCheckpoint, ignored))
    throw InputError(std::format("{}: no such folder", runOrCheckpoint.string()));
  if (fs::exists(runOrCheckpoint / kManifestName, ignored))
    return runOrCheckpoint;

  fs::path newest;
  for (const fs::path &parent : {runOrCheckpoint, runOrCheckpoint / kCheckpointsFolder})
    for (const fs::directory_entry &entry : fs::directory_iterator(parent, ignored))
      if (stepOf(entry.path()) > stepOf(newest))
        newest = entry.path();
  if (newest.empty())
    throw InputError(std::format("{}: has no checkpoint: neither {} nor {}/{}N. A run writes one "
                                 "after its last step, unless the job says `checkpoint: false`",
                                 runOrCheckpoint.string(), kManifestName, kCheckpointsFolder,
                                 kStepPrefix));
  return newest;
}

Checkpoint::Checkpoint(fs::path folder)
    : folder(std::move(folder)), contents(readManifest(this->folder)) {
  for (const SavedTensor &tensor : contents.tensors)
    openPieces(tensor);
}

void Checkpoint::openPieces(const SavedTensor &tensor) {
  for (std::int64_t replica = 0; replica < tensor.replicas; ++replica)
    if (!isConcatenation(tensor, replica))
      throw InputError(std::format("{}: the pieces of tensor '{}' do not fill it along its first "
                                   "axis, which is the only cut that this dtc reads",
                                   (folder / kManifestName).string(), tensor.name));
  for (const Piece &piece : tensor.pieces) {
    const SafetensorsFile &file = files.try_emplace(piece.file, folder / piece.file).first->second;
    const TensorView &stored = file.tensor(piece.key);
    if (stored.type != tensor.type || stored.shape != piece.shape)
      file.file().fail(std::format("tensor '{}' is {} {}, but the manifest says {} {}", piece.key,
                                   toString(stored.type), toString(stored.shape),
                                   toString(tensor.type), toString(piece.shape)));
  }
}

void Checkpoint::read(const SavedTensor &tensor, const Consumer &consume,
                      std::int64_t replica) const {
  for (const Piece &piece : piecesOf(tensor, replica)) {
    const SafetensorsFile &file = files.at(piece.file);
    const std::span<const std::byte> bytes = file.tensor(piece.key).bytes;
    Checksum checksum;
    for (std::size_t offset = 0; offset < bytes.size(); offset += kChunkBytes) {
      const auto chunk = bytes.subspan(offset, std::min(kChunkBytes, bytes.size() - offset));
      checksum.update(chunk);
      consume(chunk);
      file.file().evict();
    }
    if (checksum.digest() != piece.checksum)
      file.file().fail(std::format("is damaged: tensor '{}' fails its checksum", piece.key));
  }
}

MappedFile Checkpoint::open(const SavedAttachment &attachment) const {
  MappedFile file(folder / kAttachmentsFolder / attachment.name);
  if (checksumOf(file.bytes()) != attachment.checksum)
    file.fail("is damaged: it fails its checksum");
  return file;
}

} // namespace dtc::runtime
