// Whatever the layout, a job gives every parameter whole, one at a time. Name layouts that all take
// as many ranks as you start:
//
//   mpiexec -n 2 build/bin/dtc-example-gather tensor2 zero3

#include <dtc/Compile.h>
#include <dtc/Error.h>
#include <dtc/Trainer.h>

#include <cmath>
#include <cstring>
#include <iomanip>
#include <iostream>
#include <map>
#include <numeric>

namespace {

constexpr std::int64_t kBatchSize = 4;
constexpr std::int64_t kPositions = 6;

/// Renames, fuses and casts on the way. Statements need no separator.
constexpr std::string_view kStatements = "first.weight, second.weight -> fused_weight, axis=1"
                                         "embedding.weight -> table\n"
                                         "head.weight^T -> head.kernel\n"
                                         "head.kernel -> head.kernel, dtype='float16'";

dtc::Model makeModel() {
  dtc::ModelBuilder builder;
  const auto weight = [&](const std::string &name, const dtc::Shape &shape) {
    return builder.parameter(name, shape, dtc::Normal{0.2});
  };
  const auto layer = [&](const std::string &name, const std::function<dtc::Value()> &make) {
    const auto scope = builder.scope(name);
    return make();
  };
  const dtc::Value ids = builder.input("ids", {dtc::kRows, kPositions}, dtc::DType::Int64);
  dtc::Value x = layer(
      "embedding", [&] { return embedding(weight("embedding.weight", {24, 32}).split(0), ids); });
  x = layer("first", [&] {
    return linear(x, weight("first.weight", {32, 32}).split(0), weight("first.bias", {32}));
  });
  x = layer("second", [&] { return linear(x, weight("second.weight", {32, 32}).split(1)); });
  return builder.finish(layer("head", [&] {
    return crossEntropy(linear(x, weight("head.weight", {24, 32}).split(0)), ids);
  }));
}

dtc::TrainingSettings settingsFor(const std::string &layout) {
  const dtc::AmpStrategy masters = {.dtype = dtc::AmpType::Float16, .level = dtc::AmpLevel::O2};
  const auto zero = [](int stage) { return dtc::ShardingStrategy{.stage = stage}; };
  const std::map<std::string, dtc::TrainingSettings> layouts = {
      {"serial", {}},
      {"fp16", {.strategy = {.amp = masters}}},
      {"tensor2", {.parallel = {.tensor = 2}}},
      {"sequence2", {.parallel = {.tensor = 2, .sequence = true}}},
      {"zero1", {.parallel = {.data = 2}, .strategy = {.sharding = zero(1)}}},
      {"zero2", {.parallel = {.data = 2}, .strategy = {.sharding = zero(2)}}},
      {"zero3", {.parallel = {.data = 2}, .strategy = {.sharding = zero(3)}}},
      {"zero3-fp16", {.parallel = {.data = 2}, .strategy = {.amp = masters, .sharding = zero(3)}}},
      {"tensor4", {.parallel = {.tensor = 4}}},
      {"tensor2-data2", {.parallel = {.data = 2, .tensor = 2}}},
      {"tensor2-pipeline2", {.parallel = {.tensor = 2, .pipeline = 2}}}};
  if (!layouts.contains(layout))
    throw dtc::InputError("there is no layout '" + layout + "'");
  dtc::TrainingSettings settings = layouts.at(layout);
  settings.train = {.batchSize = kBatchSize};
  settings.optimizer = {.name = dtc::Optimizer::Sgd, .learningRate = 0.5};
  return settings;
}

/// It changes if any two elements trade places.
double signatureOf(const dtc::TensorView &tensor) {
  const auto sum = [&]<typename Element>(Element element) {
    double total = 0;
    for (std::size_t index = 0; index < tensor.bytes.size() / sizeof element; ++index) {
      std::memcpy(&element, &tensor.bytes[index * sizeof element], sizeof element);
      total += std::sin(static_cast<double>(index)) * static_cast<double>(element);
    }
    return total;
  };
  return tensor.type == dtc::DType::Float16 ? sum(_Float16()) : sum(float());
}

void trainAndGather(const std::string &layout) {
  dtc::Trainer trainer(dtc::compile(makeModel(), settingsFor(layout)));
  std::vector<std::int64_t> ids(kBatchSize * kPositions);
  std::iota(ids.begin(), ids.end(), 0);
  trainer.step({{"ids", {ids, {kBatchSize, kPositions}}}});

  // Every rank goes through the loop, and every rank gets each tensor.
  for (const auto &[name, value] : trainer.parameters(kStatements))
    if (trainer.rank() == 0)
      std::cout << layout << ": " << name << ' ' << toString(value.type) << ' '
                << dtc::toString(value.shape) << " = " << std::fixed << std::setprecision(6)
                << signatureOf(value) << '\n';
}

} // namespace

int main(int argc, char **argv) {
  try {
    for (const char *layout : std::span(argv, argc).subspan(1))
      trainAndGather(layout);
  } catch (const dtc::Error &error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
