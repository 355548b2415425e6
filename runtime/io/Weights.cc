#include "runtime/io/Weights.h"

#include "dtc/Error.h"
#include "runtime/executor/Session.h"
#include "runtime/io/Convert.h"
#include "runtime/io/Safetensors.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <map>
#include <vector>

namespace dtc::runtime {
namespace {

void checkFinite(std::span<const float> values, std::size_t firstIndex) {
  const auto bad = std::ranges::find_if_not(values, [](float x) { return std::isfinite(x); });
  if (bad != values.end())
    throw InputError(std::format("element {} is {}, and weights must be finite",
                                 firstIndex + (bad - values.begin()), *bad));
}

void copyTensor(const TensorView &tensor, const MappedFile &file, const format::StateT &state,
                Session &session) {
  if (tensor.shape != state.shape)
    throw InputError(std::format("its shape is {}, but the program was compiled for {}",
                                 toString(tensor.shape), toString(state.shape)));
  const DType type = toDType(state.type);
  if (isFloat(type) != isFloat(tensor.type))
    throw InputError(std::format("it holds {}, not {}", toString(tensor.type), toString(type)));

  const std::size_t width = byteWidth(type);
  const std::size_t storedWidth = byteWidth(tensor.type);
  const std::size_t total = tensor.bytes.size() / storedWidth;
  const std::size_t chunk = std::min(total, kChunkBytes / width);
  std::vector<float> buffer((chunk * width / sizeof(float)) + 1);
  for (std::size_t first = 0; first < total; first += chunk) {
    const std::size_t count = std::min(chunk, total - first);
    const auto converted = std::as_writable_bytes(std::span(buffer)).first(count * width);
    convert(tensor.type, tensor.bytes.subspan(first * storedWidth, count * storedWidth), type,
            converted);
    if (type == DType::Float32)
      checkFinite(std::span(buffer).first(count), first);
    session.writeState(state, first * width, converted);
    file.evict();
  }
}

} // namespace

void loadWeights(Session &session) {
  std::map<std::string_view, const format::StateT *> states;
  for (const auto &state : session.stage().states)
    states.emplace(state->name, state.get());

  std::map<std::string_view, SafetensorsFile> files;
  for (const auto &source : session.program().weights) {
    const auto state = states.find(source->state);
    if (state == states.end())
      throw Error(std::format("the program has weights for no state '{}'", source->state));
    const SafetensorsFile &file = files.try_emplace(source->file, source->file).first->second;
    const TensorView &tensor = file.tensor(source->tensor);
    try {
      copyTensor(tensor, file.file(), *state->second, session);
    } catch (const InputError &error) {
      file.file().fail(std::format("tensor '{}': {}", source->tensor, error.what()));
    }
  }
}

} // namespace dtc::runtime
