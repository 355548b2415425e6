#include "runtime/state/Weights.h"

#include "dtc/Error.h"
#include "runtime/aoa/Aoa.h"
#include "runtime/executor/Session.h"
#include "runtime/io/Convert.h"
#include "runtime/io/Safetensors.h"
#include "runtime/io/TensorListing.h"
#include "runtime/state/Agreement.h"
#include "runtime/state/LiveState.h"

#include <format>

namespace dtc::runtime {
namespace {

LazyTensor requireFinite(LazyTensor tensor, const std::string &subject) {
  tensor.read = [subject, source = tensor](const Box &box, std::span<std::byte> bytes) {
    source.read(box, bytes);
    const std::optional<NonFinite> bad = findNonFinite(bytes);
    if (!bad)
      return;
    std::int64_t rest = bad->index;
    forEachRun(box, source.shape, [&](std::int64_t first, std::int64_t count) {
      if (rest < count)
        throw InputError(std::format("{}: element {} is {}, and weights must be finite", subject,
                                     first + rest, bad->value));
      rest -= count;
    });
  };
  return tensor;
}

/// `subject` names the tensor in messages.
void load(Session &session, const format::StateT &state, LazyTensor tensor,
          const std::string &subject) {
  if (tensor.shape != state.whole_shape)
    throw InputError(std::format("{}: its shape is {}, but the program was compiled for {}",
                                 subject, toString(tensor.shape), toString(state.whole_shape)));
  const DType type = toDType(state.type);
  const bool isCount = type == DType::Float32 && tensor.shape.empty();
  if (isFloat(type) != isFloat(tensor.type) && !isCount)
    throw InputError(
        std::format("{}: it holds {}, not {}", subject, toString(tensor.type), toString(type)));
  tensor = cast(std::move(tensor), type, subject);
  writePiece(session, state, type == DType::Float32 ? requireFinite(tensor, subject) : tensor);
}

void loadThroughAoa(Session &session, const format::WeightMappingT &mapping) {
  std::vector<std::string> parameters;
  for (const PlacedState &placed : placeStates(session.program()))
    if (format::isParameter(placed.state->role))
      parameters.push_back(placed.state->name);
  const aoa::Outcome outcome = aoa::apply(mapping.statements, mapping.name,
                                          valuesOf(listTensors(mapping.source)), parameters);
  for (const auto &source : session.program().weights) {
    const std::string subject =
        std::format("{}, through {}: tensor '{}'", mapping.source, mapping.name, source->tensor);
    const auto found = outcome.tensors.find(source->tensor);
    if (found == outcome.tensors.end())
      throw InputError(subject + " is gone since the program was compiled");
    if (const format::StateT *state = findState(session.stage(), source->state))
      load(session, *state, found->second.tensor, subject);
  }
}

void loadAsStored(Session &session) {
  std::map<std::string_view, SafetensorsFile> files;
  for (const auto &source : session.program().weights) {
    const format::StateT *state = findState(session.stage(), source->state);
    if (state == nullptr)
      continue;
    const SafetensorsFile &file = files.try_emplace(source->file, source->file).first->second;
    load(session, *state, mapped(file.tensor(source->tensor), file.file()),
         std::format("{}: tensor '{}'", source->file, source->tensor));
  }
}

void loadFromMemory(Session &session, const TensorViews &tensors) {
  for (const auto &source : session.program().weights)
    if (const format::StateT *state = findState(session.stage(), source->state))
      load(session, *state, borrowed(tensors.at(source->tensor)),
           std::format("the map of weights: tensor '{}'", source->tensor));
}

} // namespace

void loadWeights(Session &session, const TensorViews *inMemory) {
  onEveryRank(session.communicator(), [&] {
    if (inMemory != nullptr)
      loadFromMemory(session, *inMemory);
    else if (const auto &mapping = session.program().mapping)
      loadThroughAoa(session, *mapping);
    else
      loadAsStored(session);
  });
}

} // namespace dtc::runtime
