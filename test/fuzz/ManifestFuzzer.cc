// The input is a checkpoint's manifest. It gets the right checksum.
#include "runtime/checkpoint/Manifest.h"
#include "runtime/io/Checksum.h"
#include "runtime/io/Safetensors.h"
#include "test/fuzz/Fuzzer.h"

namespace dtc::test {
namespace {

using namespace runtime;

/// By pairs and volumes, unlike the reader.
void checkFilled(const SavedTensor &tensor) {
  std::map<std::int64_t, std::uint64_t> bytes;
  for (const Piece &piece : tensor.pieces) {
    bytes[piece.replica] += byteSize(tensor.type, piece.box.shape);
    for (const Piece &other : tensor.pieces)
      require(&other == &piece || other.replica != piece.replica ||
                  !intersect(piece.box, other.box),
              "pieces do not overlap");
  }
  for (std::int64_t replica = 0; replica < tensor.replicas; ++replica)
    require(bytes.at(replica) == byteSize(tensor.type, tensor.shape), "pieces fill their tensor");
}

void checkInside(const std::filesystem::path &folder, const std::string &name) {
  const std::filesystem::path opened = (folder / name).c_str();
  require(opened.lexically_normal().native().starts_with(folder.native() + '/') &&
              opened.has_filename() && opened == folder / name,
          "files lie inside the checkpoint");
}

} // namespace

void fuzz(std::string_view input) {
  writeScratch("manifest.xxh3", checksumOf(std::as_bytes(std::span(input))));
  const std::filesystem::path folder = writeScratch(kManifestName, input).parent_path();
  Manifest manifest;
  if (!accepts(kManifestName, [&] { manifest = readManifest(folder); }))
    return;
  for (const SavedAttachment &attachment : manifest.attachments)
    checkInside(folder, attachment.name);
  for (const SavedTensor &tensor : manifest.tensors) {
    checkFilled(tensor);
    for (const Piece &piece : tensor.pieces)
      checkInside(folder, piece.file);
  }
}

} // namespace dtc::test
