#include "compiler/builder/WeightMatching.h"

#include "dtc/Error.h"
#include "runtime/io/Safetensors.h"
#include "runtime/io/TensorListing.h"

#include <algorithm>
#include <format>
#include <map>
#include <optional>

namespace dtc::compiler {
namespace {

using runtime::StoredTensor;
/// The tensors that no parameter has taken yet.
using Unclaimed = std::map<std::string, StoredTensor>;

std::optional<StoredTensor> take(Unclaimed &tensors, const std::string &name) {
  auto node = tensors.extract(name);
  return node ? std::optional(std::move(node.mapped())) : std::nullopt;
}

[[noreturn]] void fail(const StoredTensor &tensor, const std::string &cause) {
  throw InputError(std::format("{}: tensor '{}' {}", tensor.file.string(), tensor.name, cause));
}

bool haveSameElements(const StoredTensor &first, const StoredTensor &second) {
  const runtime::SafetensorsFile firstFile(first.file);
  const runtime::SafetensorsFile secondFile(second.file);
  return first.type == second.type && first.shape == second.shape &&
         std::ranges::equal(firstFile.tensor(first.name).bytes,
                            secondFile.tensor(second.name).bytes);
}

std::optional<StoredTensor> takeParameter(Unclaimed &tensors, const std::string &name,
                                          const WeightNaming &naming) {
  std::optional<StoredTensor> found = take(tensors, name);
  if (!found && name.starts_with(naming.optionalPrefix))
    found = take(tensors, name.substr(naming.optionalPrefix.size()));

  const auto tied = naming.tiedNames.find(name);
  auto copy = tied == naming.tiedNames.end() ? std::nullopt : take(tensors, tied->second);
  if (found && copy && !haveSameElements(*found, *copy))
    fail(*copy, std::format("differs from '{}', but the config ties them; set tie_word_embeddings "
                            "to false to keep both",
                            found->name));
  return found ? found : copy;
}

format::WeightSourceT sourceFor(const Declaration &parameter, const StoredTensor &tensor) {
  if (tensor.shape != parameter.shape)
    fail(tensor, std::format("has the shape {}, but the model's is {}", toString(tensor.shape),
                             toString(parameter.shape)));
  if (!isFloat(tensor.type))
    fail(tensor, std::format("holds {}, but a parameter holds floats", toString(tensor.type)));
  format::WeightSourceT source;
  source.state = parameter.name;
  source.file = tensor.file;
  source.tensor = tensor.name;
  return source;
}

/// Empty if there are no `tensors`.
std::string listSome(std::string_view heading, const std::vector<Declaration> &tensors) {
  constexpr std::size_t kMaxShown = 4;
  std::string list;
  for (std::size_t i = 0; i < std::min(tensors.size(), kMaxShown); ++i)
    list += std::format("{} '{}' {}", i == 0 ? heading : ",", tensors[i].name,
                        toString(tensors[i].shape));
  if (tensors.size() > kMaxShown)
    list += std::format(" and {} more", tensors.size() - kMaxShown);
  return list;
}

} // namespace

std::vector<format::WeightSourceT> matchWeights(const ModelContents &model,
                                                const std::filesystem::path &source) {
  Unclaimed tensors;
  for (const StoredTensor &tensor : runtime::listTensors(source))
    tensors.emplace(tensor.name, tensor);

  std::vector<format::WeightSourceT> sources;
  std::vector<Declaration> missing;
  for (const Declaration &parameter : model.parameters) {
    if (const auto tensor = takeParameter(tensors, parameter.name, model.naming))
      sources.push_back(sourceFor(parameter, *tensor));
    else
      missing.push_back(parameter);
  }

  std::vector<Declaration> extra;
  for (const auto &[name, tensor] : tensors)
    if (std::ranges::none_of(model.naming.bufferSuffixes,
                             [&](const std::string &suffix) { return name.ends_with(suffix); }))
      extra.push_back({.name = name, .shape = tensor.shape});

  if (!missing.empty() || !extra.empty())
    throw InputError(std::format("{}: its tensors are not the model's parameters{}{}",
                                 source.string(), listSome("; missing:", missing),
                                 listSome("; not in the model:", extra)));
  return sources;
}

} // namespace dtc::compiler
