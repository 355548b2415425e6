// The input is AOA statements, for the tensors below.
#include "runtime/aoa/Aoa.h"
#include "runtime/io/Convert.h"
#include "runtime/io/Safetensors.h"
#include "test/fuzz/Fuzzer.h"

#include <algorithm>
#include <cstring>

namespace dtc::test {
namespace {

using namespace runtime;

constexpr std::uint64_t kMaxBytesRead = 1024;

/// No bytes lie behind it, so it can be of any size.
LazyTensor ones(DType type, const Shape &shape) {
  const std::size_t width = byteWidth(type);
  return contiguous(type, shape, [=](std::size_t offset, std::span<std::byte> bytes) {
    require(offset + bytes.size() <= byteSize(type, shape), "reads stay inside a source");
    const std::vector<std::uint8_t> values(bytes.size() / width, 1);
    convert(DType::UInt8, std::as_bytes(std::span(values)), type, bytes);
  });
}

LazyTensors makeSources() {
  LazyTensors sources = {{"i", ones(DType::Int64, {2, 3})}};
  const std::map<std::string, Shape> shapes = {{"a", {2, 3}},
                                               {"b", {2, 1}},
                                               {"c", {2, 3, 4}},
                                               {"e", {0, 3}},
                                               {"h", {3, (1LL << 59) - 55}},
                                               {"q", {2, 4}},
                                               {"k", {2, 2}},
                                               {"v", {2, 2}},
                                               {"s", {}},
                                               {"l.1.w", {2}},
                                               {"l.2.w", {2}},
                                               {"l.1.e.0", {1}},
                                               {"l.1.e.01", {1}},
                                               {"l.2.e.1", {1}}};
  for (const auto &[name, shape] : shapes)
    sources[name] = ones(DType::Float32, shape);
  return sources;
}

void checkFilled(const LazyTensor &tensor) {
  stream(cast(tensor, DType::Float32, "a result"), [](std::span<std::byte> bytes) {
    std::vector<float> values(bytes.size() / sizeof(float));
    std::memcpy(values.data(), bytes.data(), bytes.size());
    require(std::ranges::count(values, 1.F) == std::ssize(values),
            "each element comes from a source");
  });
}

} // namespace

void fuzz(std::string_view input) {
  static const LazyTensors sources = makeSources();
  // A first line that is a comment stands for loading, where the model's names are known.
  std::vector<std::string> destinations;
  if (input.starts_with('#'))
    destinations = {"x", "m.0.w", "m.1.w", "m.1.e.0"};
  aoa::Outcome outcome;
  if (!accepts("map.aoa:", [&] { outcome = aoa::apply(input, "map.aoa", sources, destinations); }))
    return;
  for (const auto &[name, named] : outcome.tensors) {
    const LazyTensor &tensor = named.tensor;
    if (named.depth > 0 && byteSize(tensor.type, tensor.shape) <= kMaxBytesRead)
      checkFilled(tensor);
  }
}

} // namespace dtc::test
