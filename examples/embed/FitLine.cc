// Builds a model, compiles it, feeds it batches, and reads what it learned.

#include <dtc/Compile.h>
#include <dtc/Error.h>
#include <dtc/Trainer.h>

#include <format>
#include <iostream>
#include <random>

namespace {

constexpr int kBatchSize = 32;

dtc::Model makeModel() {
  dtc::ModelBuilder builder;
  const dtc::Value x = builder.input("x", {dtc::kRows});
  const dtc::Value y = builder.input("y", {dtc::kRows});
  const dtc::Value slope = builder.parameter("slope", {}, dtc::Normal{0.1});
  const dtc::Value offset = builder.parameter("offset", {}, dtc::Filled{0});
  const dtc::Value error = slope * x + offset - y;
  return builder.finish(mean(error * error));
}

void fit() {
  const dtc::TrainingSettings settings = {
      .train = {.batchSize = kBatchSize},
      .optimizer = {.name = dtc::Optimizer::Sgd, .learningRate = 0.1}};
  const bool hasGpu = dtc::isCudaAvailable();
  const dtc::DeviceKind device = hasGpu ? dtc::DeviceKind::Cuda : dtc::DeviceKind::Cpu;
  dtc::Trainer trainer(dtc::compile(makeModel(), settings, {.device = device}),
                       {.cudaGraphs = hasGpu});

  std::mt19937 random;
  std::normal_distribution<float> draw;
  std::vector<float> x(kBatchSize);
  std::vector<float> y(kBatchSize);
  for (int step = 0; step < 100; ++step) {
    for (int row = 0; row < kBatchSize; ++row) {
      x[row] = draw(random);
      y[row] = 3 * x[row] - 2;
    }
    trainer.step({{"x", {x, {kBatchSize}}}, {"y", {y, {kBatchSize}}}});
  }
  std::cout << std::format("y = {:.3f} x {:+.3f}\n", trainer.parameter("slope").values[0],
                           trainer.parameter("offset").values[0]);
}

} // namespace

int main() {
  try {
    fit();
  } catch (const dtc::Error &error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
