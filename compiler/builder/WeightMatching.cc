#include "compiler/builder/WeightMatching.h"

#include "dtc/Error.h"
#include "runtime/aoa/Aoa.h"
#include "runtime/io/Checksum.h"
#include "runtime/io/TensorListing.h"

#include <algorithm>
#include <format>
#include <map>
#include <optional>
#include <set>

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

bool haveSameElements(const runtime::LazyTensor &first, const runtime::LazyTensor &second) {
  if (first.type != second.type || first.shape != second.shape)
    return false;
  const auto checksumOf = [](const runtime::LazyTensor &tensor) {
    runtime::Checksum checksum;
    stream(tensor, [&](std::span<std::byte> chunk) { checksum.update(chunk); });
    return checksum.digest();
  };
  return checksumOf(first) == checksumOf(second);
}

std::optional<StoredTensor> takeParameter(Unclaimed &tensors, const std::string &name,
                                          const WeightNaming &naming) {
  std::optional<StoredTensor> found = take(tensors, name);
  if (!found && name.starts_with(naming.optionalPrefix))
    found = take(tensors, name.substr(naming.optionalPrefix.size()));

  const auto tied = naming.tiedNames.find(name);
  auto copy = tied == naming.tiedNames.end() ? std::nullopt : take(tensors, tied->second);
  if (found && copy && !haveSameElements(found->value, copy->value))
    fail(*copy, std::format("differs from '{}', but the config ties them; set tie_word_embeddings "
                            "to false to keep both",
                            found->name));
  return found ? found : copy;
}

format::WeightSourceT sourceFor(const Declaration &parameter, const StoredTensor &tensor,
                                bool hasNoFile) {
  if (tensor.value.shape != parameter.shape)
    fail(tensor, std::format("has the shape {}, but the model's is {}",
                             toString(tensor.value.shape), toString(parameter.shape)));
  // A single integer is a count, such as that of a batch norm in PyTorch.
  if (!isFloat(tensor.value.type) && !parameter.shape.empty())
    fail(tensor,
         std::format("holds {}, but a parameter holds floats", toString(tensor.value.type)));
  format::WeightSourceT source;
  source.state = parameter.name;
  source.file = hasNoFile ? "" : tensor.file;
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

struct Offer {
  Unclaimed tensors;
  /// Those that AOA has used, which a parameter may still take but none has to.
  std::set<std::string> consumed;
  /// The parameters that AOA leaves to the seed.
  std::set<std::string> sourceless;
};

Offer findOffer(const ModelContents &model, const std::filesystem::path &source) {
  const std::vector<StoredTensor> stored = runtime::listTensors(source);
  Offer offer;
  if (!model.mapping) {
    for (const StoredTensor &tensor : stored)
      offer.tensors.emplace(tensor.name, tensor);
    return offer;
  }
  std::vector<std::string> parameters(model.parameters.size());
  std::ranges::transform(model.parameters, parameters.begin(), &Declaration::name);
  const runtime::aoa::Outcome outcome = runtime::aoa::apply(
      model.mapping->statements, model.mapping->name, valuesOf(stored), parameters);
  for (const auto &[name, named] : outcome.tensors) {
    offer.tensors[name] = {.name = name,
                           .value = named.tensor,
                           .file =
                               std::format("{}, through {}", source.string(), model.mapping->name)};
    if (named.isConsumed)
      offer.consumed.insert(name);
  }
  offer.sourceless = outcome.sourceless;
  return offer;
}

/// `source` names the offer in messages.
std::vector<format::WeightSourceT> match(const ModelContents &model, Offer offer,
                                         std::string_view source) {
  auto &[tensors, consumed, sourceless] = offer;
  std::vector<format::WeightSourceT> sources;
  std::vector<Declaration> missing;
  for (const Declaration &parameter : model.parameters) {
    if (sourceless.contains(parameter.name))
      continue;
    if (const auto tensor = takeParameter(tensors, parameter.name, model.naming))
      sources.push_back(sourceFor(parameter, *tensor, model.mapping || model.weightsInMemory));
    else
      missing.push_back(parameter);
  }

  std::vector<Declaration> extra;
  for (const auto &[name, tensor] : tensors)
    if (!consumed.contains(name) &&
        std::ranges::none_of(model.naming.bufferSuffixes,
                             [&](const std::string &suffix) { return name.ends_with(suffix); }))
      extra.push_back({.name = name, .shape = tensor.value.shape});

  if (!missing.empty() || !extra.empty())
    throw InputError(std::format("{}: its tensors are not the model's parameters{}{}", source,
                                 listSome("; missing:", missing),
                                 listSome("; not in the model:", extra)));
  return sources;
}

} // namespace

std::vector<format::WeightSourceT> matchWeights(const ModelContents &model,
                                                const std::filesystem::path &source) {
  return match(model, findOffer(model, source), source.string());
}

std::vector<format::WeightSourceT> matchWeights(const ModelContents &model,
                                                const TensorViews &views) {
  constexpr std::string_view kSource = "the map of weights";
  Offer offer;
  for (const auto &[name, view] : views)
    offer.tensors[name] = {.name = name, .value = runtime::borrowed(view), .file = kSource};
  return match(model, std::move(offer), kSource);
}

} // namespace dtc::compiler
