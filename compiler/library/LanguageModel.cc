#include "compiler/library/LanguageModel.h"

#include "compiler/library/Labels.h"

#include <algorithm>
#include <array>
#include <format>

namespace dtc::compiler {
namespace {

constexpr const char *kHeadName = "lm_head.weight";

struct NamedActivation {
  std::string_view name;
  ActivationFunction function;
};

constexpr auto kActivations = std::to_array<NamedActivation>({
    {"gelu", gelu},
    {"gelu_accurate", geluTanh},
    {"gelu_fast", geluTanh},
    {"gelu_new", geluTanh},
    {"gelu_python", gelu},
    {"gelu_python_tanh", geluTanh},
    {"gelu_pytorch_tanh", geluTanh},
    {"linear", [](const Value &x, Caller) { return x; }},
    {"quick_gelu", [](const Value &x, Caller) { return x * sigmoid(1.702 * x); }},
    {"relu", relu},
    {"relu2",
     [](const Value &x, Caller) {
       const Value positive = relu(x);
       return positive * positive;
     }},
    {"sigmoid", sigmoid},
    {"silu", silu},
    {"swish", silu},
    {"tanh", tanh},
});

} // namespace

ActivationFunction readActivation(Config &config, std::string_view key,
                                  const std::string &fallback) {
  const std::string name = config.text(key, fallback);
  std::string supported;
  for (const NamedActivation &activation : kActivations) {
    if (activation.name == name)
      return activation.function;
    supported += std::format("{}{}", supported.empty() ? "" : ", ", activation.name);
  }
  config.find(key).fail(std::format("'{}' is not supported; these are: {}", name, supported));
}

std::int64_t readLayerCount(Config &config, std::string_view key, std::int64_t fallback,
                            std::string_view alias) {
  const std::int64_t layers = config.size(key, fallback, alias);
  if (layers > kMaxLayers)
    config.find(key, alias).fail(std::format("{} is over the limit of {}", layers, kMaxLayers));
  return layers;
}

LanguageModelBuilder::LanguageModelBuilder(const Config &config, std::int64_t length)
    : ModelBuilder(Place{config.place()}),
      ids(slice(input("input_ids", {kRows, length + 1}, DType::Int64), 1, 0, length)),
      targets(slice(input("labels", {kRows, length + 1}, DType::Int64), 1, 1, length + 1)) {}

Value LanguageModelBuilder::splitHeads(const Value &input, std::int64_t heads) {
  const Shape shape = input.shape();
  return reshape(input, {kRows, shape[1], heads, shape[2] / heads});
}

Value LanguageModelBuilder::joinHeads(const Value &input) {
  const Shape shape = input.shape();
  return reshape(input, {kRows, shape[1], shape[2] * shape[3]});
}

Model LanguageModelBuilder::finishUntied(const Value &hidden, std::int64_t vocabulary,
                                         double deviation, WeightNaming naming) {
  const Value head =
      parameter(kHeadName, {vocabulary, hidden.shape().back()}, Normal{deviation}).split(0);
  return finishWithHead(hidden, head, std::move(naming));
}

Model LanguageModelBuilder::finishTied(const Value &hidden, const Value &table,
                                       const std::string &tableName, WeightNaming naming) {
  naming.tiedNames[tableName] = kHeadName;
  return finishWithHead(hidden, table, std::move(naming));
}

Model LanguageModelBuilder::finishWithHead(const Value &hidden, const Value &head,
                                           WeightNaming naming) {
  const Value loss = crossEntropy(linear(hidden, head).named("logits"), targets);
  ModelContents contents = finish(loss, countLabelled(targets)).contents();
  contents.naming = std::move(naming);
  return Model(std::move(contents));
}

} // namespace dtc::compiler
