#include "runtime/checkpoint/Manifest.h"

#include "dtc/Error.h"
#include "runtime/io/Checksum.h"
#include "runtime/io/File.h"
#include "runtime/io/Json.h"
#include "runtime/io/Safetensors.h"

#include <algorithm>
#include <array>
#include <format>
#include <map>
#include <set>

namespace dtc::runtime {
namespace {

using OrderedJson = nlohmann::ordered_json;

constexpr std::string_view kFormatName = "dtc-checkpoint";
constexpr std::string_view kManifestChecksumName = "manifest.xxh3";

using RoleName = std::pair<format::Role, std::string_view>;
constexpr auto kRoleNames = std::to_array<RoleName>({
    {format::Role::Parameter, "parameter"},
    {format::Role::Frozen, "frozen"},
    {format::Role::Statistic, "statistic"},
    {format::Role::Optimizer, "optimizer"},
    {format::Role::Counter, "counter"},
});

OrderedJson toJson(const SavedTensor &tensor) {
  OrderedJson json = {
      {"name", tensor.name},
      {"role", std::ranges::find(kRoleNames, tensor.role, &RoleName::first)->second}};
  if (!tensor.like.empty())
    json["like"] = tensor.like;
  if (tensor.isShadow)
    json["shadow"] = true;
  json["dtype"] = toString(tensor.type);
  json["shape"] = tensor.shape;
  if (tensor.replicas > 1)
    json["replicas"] = tensor.replicas;
  json["pieces"] = OrderedJson::array();
  for (const Piece &piece : tensor.pieces) {
    json["pieces"].push_back({{"file", piece.file},
                              {"key", piece.key},
                              {"offset", piece.box.offset},
                              {"shape", piece.box.shape},
                              {"xxh3", piece.checksum}});
    if (tensor.replicas > 1)
      json["pieces"].back()["replica"] = piece.replica;
  }
  return json;
}

std::string readFileName(const JsonObject &fields, const char *key) {
  const std::string &name = fields.string(key);
  if (!isInnerPath(name))
    fields.fail(std::format("names '{}', which is not a file inside the checkpoint", name));
  return name;
}

format::Role readRole(const JsonObject &fields) {
  const std::string &name = fields.string("role");
  const auto *role = std::ranges::find(kRoleNames, name, &RoleName::second);
  if (role == kRoleNames.end())
    fields.fail(std::format("has the unknown role '{}'", name));
  return role->first;
}

DType readType(const JsonObject &fields) {
  const std::string &name = fields.string("dtype");
  for (int number = 0; number <= static_cast<int>(DType::Bool); ++number)
    if (toString(static_cast<DType>(number)) == name)
      return static_cast<DType>(number);
  fields.fail(std::format("has the unknown type '{}'", name));
}

Piece readPiece(const JsonObject &fields, const SavedTensor &tensor) {
  const Shape &whole = tensor.shape;
  Piece piece{.file = readFileName(fields, "file"),
              .key = fields.string("key"),
              .box = {fields.counts("offset"), fields.counts("shape")},
              .checksum = fields.string("xxh3"),
              .replica = fields.contains("replica") ? fields.count("replica") : 0};
  if (piece.replica >= tensor.replicas)
    fields.fail(std::format("belongs to replica {} of only {}", piece.replica, tensor.replicas));
  const auto &[offset, shape] = piece.box;
  bool fits = offset.size() == whole.size() && shape.size() == whole.size();
  for (std::size_t axis = 0; fits && axis < whole.size(); ++axis)
    fits = offset[axis] <= whole[axis] - shape[axis];
  if (!fits)
    fields.fail(std::format("lies outside the shape {}", toString(whole)));
  return piece;
}

bool isFilled(const SavedTensor &tensor) {
  std::map<std::int64_t, std::vector<Box>> boxes;
  for (const Piece &piece : tensor.pieces)
    boxes[piece.replica].push_back(piece.box);
  return std::ssize(boxes) == tensor.replicas && std::ranges::all_of(boxes, [&](const auto &own) {
           return tile(own.second, tensor.shape);
         });
}

SavedTensor readTensor(const MappedFile &file, const Json &json) {
  const std::string name = JsonObject(file, json, "a tensor").string("name");
  const JsonObject fields(file, json, std::format("tensor '{}'", name));
  SavedTensor tensor{.name = name,
                     .role = readRole(fields),
                     .like = fields.contains("like") ? fields.string("like") : "",
                     .isShadow = fields.contains("shadow") && fields.flag("shadow"),
                     .type = readType(fields),
                     .shape = fields.counts("shape"),
                     .replicas = fields.contains("replicas") ? fields.count("replicas") : 1};
  if (tensor.replicas < 1)
    fields.fail("has no replica");
  if (tensor.shape.size() > kMaxAxes)
    fields.fail(std::format("has more than {} axes", kMaxAxes));
  try {
    byteSize(tensor.type, tensor.shape);
  } catch (const InputError &) {
    fields.fail(std::format("has the shape {}, which is too large", toString(tensor.shape)));
  }
  for (const Json &piece : fields.array("pieces"))
    tensor.pieces.push_back(
        readPiece({file, piece, std::format("a piece of tensor '{}'", name)}, tensor));
  if (!isFilled(tensor))
    fields.fail("has pieces that do not fill it exactly once");
  return tensor;
}

/// The version comes first, since a later one may keep its checksum in another way.
void checkVersionAndChecksum(const MappedFile &file, const JsonObject &fields) {
  if (fields.string("format") != kFormatName)
    fields.fail("is not that of a dtc checkpoint");
  if (const std::int64_t version = fields.count("version"); version != kCheckpointVersion)
    file.fail(std::format("the checkpoint has version {}, and this dtc reads version {}", version,
                          kCheckpointVersion));
  const MappedFile expected(file.path().parent_path() / kManifestChecksumName);
  if (!expected.text().starts_with(checksumOf(file.bytes())))
    file.fail(std::format("is damaged: its checksum is not that in {}", kManifestChecksumName));
}

} // namespace

std::string pieceFileOf(int rank) { return std::format("rank-{}.safetensors", rank); }

void checkNote(const std::string &note) {
  constexpr std::size_t kMaxMebibytes = 8;
  if (note.size() > kMaxMebibytes << 20)
    throw InputError(std::format("a checkpoint's note holds at most {} MiB", kMaxMebibytes));
  try {
    Json(note).dump();
  } catch (const Json::type_error &) {
    throw InputError("a checkpoint's note must be UTF-8 text");
  }
}

void writeManifest(const Manifest &manifest, const std::filesystem::path &folder) {
  OrderedJson json = {{"format", kFormatName},
                      {"version", kCheckpointVersion},
                      {"step", manifest.step},
                      {"ranks", manifest.ranks},
                      {"data",
                       {{"position", manifest.data.position},
                        {"rows_per_epoch", manifest.data.rowsPerEpoch},
                        {"fingerprint", manifest.data.fingerprint}}},
                      {"job", manifest.job},
                      {"attachments", OrderedJson::array()},
                      {"tensors", OrderedJson::array()}};
  if (!manifest.data.note.empty())
    json["data"]["note"] = manifest.data.note;
  for (const SavedAttachment &attachment : manifest.attachments)
    json["attachments"].push_back({{"name", attachment.name}, {"xxh3", attachment.checksum}});
  for (const SavedTensor &tensor : manifest.tensors)
    json["tensors"].push_back(toJson(tensor));

  // A path in the job need not be UTF-8, and is no reason to lose a model.
  const std::string text = json.dump(1, ' ', false, OrderedJson::error_handler_t::replace) + '\n';
  writeFileAtomically(folder / kManifestName, text);
  writeFileAtomically(folder / kManifestChecksumName,
                      checksumOf(std::as_bytes(std::span(text))) + '\n');
}

Manifest readManifest(const std::filesystem::path &folder) {
  const MappedFile file(folder / kManifestName);
  const Json json = parseJson(file, file.text());
  const JsonObject fields(file, json, "the manifest");
  checkVersionAndChecksum(file, fields);

  const JsonObject data = fields.child("data");
  Manifest manifest{.step = fields.count("step"),
                    .ranks = fields.count("ranks"),
                    .data = {.position = data.count("position"),
                             .rowsPerEpoch = data.count("rows_per_epoch"),
                             .fingerprint = data.string("fingerprint"),
                             .note = data.contains("note") ? data.string("note") : ""},
                    .job = fields.string("job")};
  for (const Json &entry : fields.array("attachments")) {
    const JsonObject attachment(file, entry, "an attachment");
    manifest.attachments.push_back(
        {.name = readFileName(attachment, "name"), .checksum = attachment.string("xxh3")});
  }
  std::set<std::string> names;
  for (const Json &entry : fields.array("tensors")) {
    const SavedTensor &tensor = manifest.tensors.emplace_back(readTensor(file, entry));
    if (!names.insert(tensor.name).second)
      fields.fail(std::format("lists tensor '{}' twice", tensor.name));
  }
  return manifest;
}

bool isInnerPath(const std::filesystem::path &name) {
  return !name.empty() && std::all_of(name.begin(), name.end(), [](const auto &part) {
    return isPlainFileName(part.native());
  });
}

} // namespace dtc::runtime
