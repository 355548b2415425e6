#include "dtc/Export.h"

#include "dtc/Error.h"
#include "runtime/aoa/Aoa.h"
#include "runtime/checkpoint/Restore.h"
#include "runtime/comm/Communicator.h"
#include "runtime/io/Convert.h"
#include "runtime/io/Json.h"
#include "runtime/io/Text.h"

#include <algorithm>
#include <format>
#include <ranges>

namespace fs = std::filesystem;

namespace dtc {
namespace runtime {
namespace {

constexpr const char *kWeightsName = "model.safetensors";

/// Both are by the name that each gets in the export.
using Selection = std::map<std::string, const SavedTensor *>;
using Attachments = std::map<std::string, std::string>;

Selection selectParameters(const Manifest &manifest) {
  Selection selection;
  for (const SavedTensor &tensor : manifest.tensors)
    if (format::isParameter(tensor.role))
      selection.emplace(tensor.name, &tensor);
  return selection;
}

Selection selectState(const Manifest &manifest, const std::string &state, const fs::path &folder) {
  std::map<std::string, Selection> byState;
  for (const SavedTensor &tensor : manifest.tensors)
    if (!tensor.like.empty() && tensor.name.starts_with(tensor.like + ':'))
      byState[tensor.name.substr(tensor.like.size() + 1)].emplace(tensor.like, &tensor);
  if (const auto found = byState.find(state); found != byState.end())
    return found->second;

  throw InputError(std::format("{}: no parameter has the state '{}'; they have {}", folder.string(),
                               state, listed(std::views::keys(byState))));
}

/// The type that most floats have. AOA casts may make it another than the one asked for.
DType mainType(const LazyTensors &tensors, DType asked) {
  std::map<DType, std::int64_t> counts = {{asked, 0}};
  for (const auto &[name, tensor] : tensors)
    if (isFloat(tensor.type))
      counts[tensor.type] += elementCount(tensor.shape);
  return std::ranges::max_element(counts, {}, [](const auto &entry) { return entry.second; })
      ->first;
}

/// Transformers loads weights in the type that the config names, under its new key or its old one.
std::string configWithType(const MappedFile &file, DType type) {
  Json config = parseJson(file, file.text());
  if (!config.is_object())
    file.fail("is not a JSON object");
  config["dtype"] = toString(type);
  if (config.contains("torch_dtype"))
    config["torch_dtype"] = toString(type);
  return config.dump(2) + '\n';
}

Attachments readAttachments(const Checkpoint &checkpoint, DType type) {
  Attachments attachments;
  for (const SavedAttachment &attachment : checkpoint.manifest().attachments) {
    const MappedFile file = checkpoint.open(attachment);
    if (attachment.name == kWeightsName)
      file.fail("an attachment cannot have the name of the weights");
    attachments[attachment.name] =
        attachment.name == "config.json" ? configWithType(file, type) : std::string(file.text());
  }
  return attachments;
}

void checkOutsideCheckpoint(const fs::path &destination, const fs::path &checkpoint) {
  std::error_code ignored;
  for (fs::path folder = fs::weakly_canonical(fs::absolute(destination), ignored);
       folder.has_relative_path(); folder = folder.parent_path())
    if (fs::equivalent(folder, checkpoint, ignored))
      throw InputError(std::format("{}: lies inside the checkpoint; export to another folder",
                                   destination.string()));
}

void checkAbsent(const fs::path &path) {
  if (isPresent(path))
    throw InputError(std::format(
        "{}: already exists; export to another folder, or replace it with --force", path.string()));
}

/// The tensor is verified when it is first read, so that its pages are still cached then.
LazyTensor verifiedValueOf(const Checkpoint &checkpoint, const SavedTensor &tensor) {
  LazyTensor value = checkpoint.commonValueOf(tensor);
  value.read = [&, read = value.read, isVerified = std::make_shared<bool>(false)](
                   const Box &box, std::span<std::byte> bytes) {
    if (!std::exchange(*isVerified, true))
      for (const Piece &piece : tensor.pieces)
        checkpoint.verify(piece, tensor.type);
    read(box, bytes);
  };
  return value;
}

/// Such as a batch norm's, which 16 bits would round from 257 on, or not hold at all.
bool isCount(const Selection &selection, const std::string &name) {
  const auto found = selection.find(name);
  return found != selection.end() && found->second->role == format::Role::Statistic &&
         found->second->shape.empty();
}

LazyTensors prepareTensors(const Checkpoint &checkpoint, const Selection &selection,
                           const ExportOptions &options) {
  LazyTensors sources;
  for (const auto &[name, tensor] : selection)
    sources[name] = verifiedValueOf(checkpoint, *tensor);
  const std::string statements(options.aoa.empty() ? "" : MappedFile(options.aoa).text());

  LazyTensors tensors;
  for (const auto &[name, named] : aoa::apply(statements, options.aoa, sources).tensors) {
    const bool keepsType = named.isCast || !isFloat(named.tensor.type) || isCount(selection, name);
    if (!named.isConsumed)
      tensors[name] = cast(named.tensor, keepsType ? named.tensor.type : options.type,
                           std::format("tensor '{}'", name));
  }
  return tensors;
}

void writeWeights(const LazyTensors &tensors, const fs::path &path) {
  std::vector<TensorInfo> layout;
  for (const auto &[name, tensor] : tensors)
    layout.push_back({.name = name, .type = tensor.type, .shape = tensor.shape});
  // Widest first, so that every tensor is aligned.
  std::ranges::stable_sort(layout, std::greater(),
                           [](const TensorInfo &entry) { return byteWidth(entry.type); });
  SafetensorsWriter writer(path, layout);
  for (const TensorInfo &entry : layout)
    stream(tensors.at(entry.name), [&](std::span<std::byte> chunk) { writer.write(chunk); });
  writer.commit();
}

ExportResult exportFrom(const fs::path &folder, const ExportOptions &options) {
  const Checkpoint checkpoint(folder);
  Selection selection;
  if (!options.state.empty())
    selection = selectState(checkpoint.manifest(), options.state, folder);
  // Shadows stand in for their parameters, and the others make the model whole.
  const bool isModel =
      std::ranges::all_of(selection, [](const auto &named) { return named.second->isShadow; });
  if (isModel)
    selection.merge(selectParameters(checkpoint.manifest()));
  const LazyTensors tensors = prepareTensors(checkpoint, selection, options);
  const Attachments attachments =
      isModel ? readAttachments(checkpoint, mainType(tensors, options.type)) : Attachments();

  const fs::path weights = options.destination / kWeightsName;
  checkOutsideCheckpoint(options.destination, folder);
  if (!options.force) {
    checkAbsent(weights);
    for (const auto &[name, contents] : attachments)
      checkAbsent(options.destination / name);
  }

  createFolder(options.destination);
  writeWeights(tensors, weights);
  for (const auto &[name, contents] : attachments) {
    createFolder((options.destination / name).parent_path());
    writeFileAtomically(options.destination / name, contents);
  }
  return {.checkpoint = folder, .weights = weights};
}

} // namespace
} // namespace runtime

ExportResult exportModel(const ExportOptions &options) {
  using namespace runtime;
  if (options.destination.empty())
    throw InputError("an export needs a folder to write to");
  if (!isFloat(options.type))
    throw InputError(std::format("an export holds floats, not {}", toString(options.type)));
  std::vector<fs::path> candidates = findCheckpoints(options.source);
  try {
    return exportFrom(candidates.front(), options);
  } catch (const InputError &) {
    // Only now is it worth reading all of it, to tell damage from other faults.
    if (candidates.size() == 1)
      throw;
    std::vector<std::string> skipped;
    const auto whole =
        openFirstWhole([&] { return candidates; }, *createSoloCommunicator(), skipped);
    if (skipped.empty())
      throw;
    ExportResult result = exportFrom(whole->path(), options);
    result.warnings = std::move(skipped);
    return result;
  }
}

} // namespace dtc
