#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace mlir {
class OpPassManager;
} // namespace mlir

namespace dtc {

/// What the default pipeline needs to know of a job. Names are spelled as in the job file.
struct PipelineSettings {
  std::int64_t batchSize = 1;
  /// 0 gives each replica one micro-batch.
  std::int64_t microBatchSize = 0;
  std::int64_t replicas = 1;
  std::uint64_t seed = 0;
  /// Glob patterns.
  std::vector<std::string> frozen;

  std::string optimizer = "sgd";
  double momentum = 0.9;
  bool nesterov = false;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  /// Decoupled for adamw, L2 for the others.
  double weightDecay = 0;
  double l1 = 0;
  std::vector<std::string> excludeFromWeightDecay;

  /// none, global_norm, norm or value.
  std::string clip = "none";
  double clipLimit = 0;

  double learningRate = 1e-3;
  std::string schedule = "constant";
  double minLearningRate = 0;
  std::int64_t warmupSteps = 0;
  std::int64_t decayStart = 0;
  std::int64_t decaySteps = 0;
};

/// Adds the passes that take a model to buffers at fixed offsets, ready for code generation.
void buildDefaultPipeline(mlir::OpPassManager &passes, const PipelineSettings &settings);

/// Makes every pass and the named pipelines available by name.
void registerPassesAndPipelines();

} // namespace dtc
