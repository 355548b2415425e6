// Builds a model, trains it on batches of its own, saves, resumes, and reads what it learned.
//
//   dtc-example-fit-line [FOLDER]
//   mpiexec -n 2 dtc-example-fit-line [FOLDER]

#include <dtc/Compile.h>
#include <dtc/Error.h>
#include <dtc/Trainer.h>

#include <cmath>
#include <cstdio>
#include <random>

namespace {

constexpr std::int64_t kRowsPerReplica = 16;
constexpr std::int64_t kSteps = 60;

dtc::Model makeModel() {
  dtc::ModelBuilder builder;
  const dtc::Value x = builder.input("x", {dtc::kRows});
  const dtc::Value y = builder.input("y", {dtc::kRows});
  const dtc::Value slope = builder.parameter("slope", {}, dtc::Normal{0.1});
  const dtc::Value offset = builder.parameter("offset", {}, dtc::Filled{0});
  const dtc::Value error = slope * x + offset - y;
  return builder.finish(mean(error * error));
}

dtc::Program makeProgram(dtc::DeviceKind device) {
  dtc::TrainingSettings settings;
  settings.parallel.data = dtc::launchedRanks();
  settings.train.batchSize = kRowsPerReplica * settings.parallel.data;
  settings.optimizer = {.name = dtc::Optimizer::Momentum, .learningRate = 0.1, .momentum = 0.5};
  settings.strategy.sharding = dtc::fullyShard();
  return dtc::compile(makeModel(), settings, {.device = device});
}

/// Each replica draws rows of its own. They follow from the step, so a resumed run gets the same.
void trainUntil(std::int64_t lastStep, dtc::Trainer &trainer) {
  while (trainer.stepsTaken() < lastStep) {
    std::mt19937 random((trainer.stepsTaken() * trainer.replicas()) + trainer.replica());
    std::normal_distribution<float> draw;
    std::vector<float> x;
    std::vector<float> y;
    for (int row = 0; row < kRowsPerReplica; ++row) {
      x.push_back(draw(random));
      y.push_back((3 * x.back()) - 2);
    }
    const dtc::Batch batch = {{"x", {x, {kRowsPerReplica}}}, {"y", {y, {kRowsPerReplica}}}};
    const dtc::StepResult result = trainer.step(batch, dtc::Feed::Split);
    if (trainer.rank() == 0 && trainer.stepsTaken() % 10 == 0)
      std::fprintf(stderr, "step %d: loss %.3g\n", int(trainer.stepsTaken()), result.loss);
  }
}

/// Returns whether it found the line.
bool fit(const std::filesystem::path &folder) {
  const bool hasGpu = dtc::isCudaAvailable();
  const dtc::Program program = makeProgram(hasGpu ? dtc::DeviceKind::Cuda : dtc::DeviceKind::Cpu);
  {
    dtc::Trainer trainer(program, {.cudaGraphs = hasGpu});
    trainUntil(kSteps / 2, trainer);
    trainer.save(folder);
  }

  // This could be another process, on another number of ranks.
  dtc::Trainer trainer(program, {.cudaGraphs = hasGpu});
  trainer.resume(folder);
  trainUntil(kSteps, trainer);
  trainer.finish();

  const float slope = trainer.parameter("slope").values[0];
  const float offset = trainer.parameter("offset").values[0];
  if (trainer.rank() == 0)
    std::printf("y = %.3f x %+.3f\n", slope, offset);
  return std::abs(slope - 3) < 1e-3 && std::abs(offset + 2) < 1e-3;
}

} // namespace

int main(int argc, char **argv) {
  try {
    return fit(argc > 1 ? argv[1] : "runs/fit-line") ? 0 : 1;
  } catch (const dtc::Error &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
