#include "runtime/io/TensorListing.h"

#include "dtc/Error.h"
#include "runtime/io/Json.h"
#include "runtime/io/Safetensors.h"

#include <format>
#include <map>

namespace fs = std::filesystem;

namespace dtc::runtime {
namespace {

StoredTensor describe(const SafetensorsFile &file, const std::string &name) {
  return {
      .name = name, .value = mapped(file.tensor(name), file.file()), .file = file.file().path()};
}

std::vector<StoredTensor> listFile(const fs::path &path) {
  const SafetensorsFile file(path);
  std::vector<StoredTensor> tensors;
  for (const std::string &name : file.names())
    tensors.push_back(describe(file, name));
  return tensors;
}

std::vector<StoredTensor> listShards(const fs::path &path) {
  const MappedFile file(path);
  const Json json = parseJson(file, file.text());
  const JsonObject index = JsonObject(file, json, "the index").child("weight_map");

  std::map<std::string, SafetensorsFile> shards;
  std::vector<StoredTensor> tensors;
  for (const auto &[name, value] : index.json().items()) {
    const std::string shard = value.is_string() ? value.get<std::string>() : "";
    if (!isPlainFileName(shard))
      index.fail(std::format("must put tensor '{}' in a file of its own folder", name));
    const auto opened = shards.try_emplace(shard, path.parent_path() / shard).first;
    tensors.push_back(describe(opened->second, name));
  }
  return tensors;
}

fs::path findWeightsIn(const fs::path &folder) {
  std::error_code ignored;
  for (const char *name : {"model.safetensors", "model.safetensors.index.json"})
    if (fs::exists(fs::symlink_status(folder / name, ignored)))
      return folder / name;
  const bool hasPickle = fs::exists(folder / "pytorch_model.bin", ignored) ||
                         fs::exists(folder / "pytorch_model.bin.index.json", ignored);
  throw InputError(std::format(
      "{}: has neither model.safetensors nor model.safetensors.index.json{}", folder.string(),
      hasPickle ? "; pickled weights can run code, so convert them with save_pretrained()" : ""));
}

} // namespace

std::vector<StoredTensor> listTensors(const fs::path &source) {
  fs::path path = fs::absolute(source);
  if (std::error_code ignored; fs::is_directory(path, ignored))
    path = findWeightsIn(path);
  return path.extension() == ".json" ? listShards(path) : listFile(path);
}

LazyTensors valuesOf(const std::vector<StoredTensor> &tensors) {
  LazyTensors values;
  for (const StoredTensor &tensor : tensors)
    values.emplace(tensor.name, tensor.value);
  return values;
}

} // namespace dtc::runtime
