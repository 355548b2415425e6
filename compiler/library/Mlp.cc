#include "compiler/library/Mlp.h"

#include "compiler/builder/ModelContents.h"
#include "compiler/job/Checks.h"
#include "compiler/library/Labels.h"
#include "compiler/library/SplitLinear.h"
#include "dtc/Models.h"

#include <cmath>
#include <format>

namespace dtc {
namespace {

Value activate(const Value &x, Activation activation) {
  switch (activation) {
  case Activation::Tanh:
    return tanh(x);
  case Activation::Relu:
    return relu(x);
  case Activation::Gelu:
    return gelu(x);
  case Activation::None:
    break;
  }
  return x;
}

Value dense(ModelBuilder &builder, const Value &x, const std::string &name, std::int64_t width,
            bool hasBias, compiler::Cut cut) {
  const std::int64_t inputs = x.shape().back();
  const Uniform initializer = {.low = -1 / std::sqrt(inputs), .high = 1 / std::sqrt(inputs)};
  const Value weight = builder.parameter(name + ".weight", {width, inputs}, initializer);
  if (!hasBias)
    return splitLinear(x, weight, std::nullopt, cut);
  return splitLinear(x, weight, builder.parameter(name + ".bias", {width}, initializer), cut);
}

Model finishWithLoss(ModelBuilder &builder, const Value &output, Loss loss) {
  if (loss == Loss::Mean)
    return builder.finish(mean(output));
  if (loss == Loss::CrossEntropy) {
    const Value labels = builder.input("y", {kRows}, DType::Int64);
    return builder.finish(crossEntropy(output, labels), compiler::countLabelled(labels));
  }
  const Value error = output - builder.input("y", output.shape());
  return builder.finish(mean(error * error));
}

} // namespace

Model compiler::buildMlp(const MlpSettings &settings, const Origins &origins) {
  ModelBuilder builder(Place{placeOf(origins, "model.mlp")});
  Value x = builder.input("x", {kRows, settings.sizes.front()});
  const std::size_t layers = settings.sizes.size() - 1;
  for (std::size_t layer = 0; layer < layers; ++layer) {
    const std::string name = std::format("layers.{}", layer);
    const auto scope = builder.scope(name);
    x = dense(builder, x, name, settings.sizes[layer + 1],
              settings.bias[settings.bias.size() == 1 ? 0 : layer],
              layer % 2 == 0 ? Cut::Outputs : Cut::Inputs);
    x = activate(x, layer + 1 < layers ? settings.activation : Activation::None).named(name);
  }
  return finishWithLoss(builder, x, settings.loss);
}

Model models::mlp(const MlpSettings &settings) {
  compiler::checkedSettings({.model = {.mlp = settings}});
  return compiler::buildMlp(settings, /*origins=*/{});
}

} // namespace dtc
