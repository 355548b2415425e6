// A job, as its file spells it. docs/job.md has every key, default and limit.
#pragma once

#include "dtc/Strategy.h"

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace dtc {

enum class Activation : std::uint8_t { Tanh, Relu, Gelu, None };
enum class Loss : std::uint8_t { CrossEntropy, Mse, Mean };

struct MlpSettings {
  /// The input's width, then each layer's.
  std::vector<std::int64_t> sizes = {32, 64, 256, 2};
  /// Between layers.
  Activation activation = Activation::Tanh;
  /// One flag for all layers, or one for each.
  std::vector<bool> bias = {true};
  Loss loss = Loss::CrossEntropy;
};

/// How tensor parallelism cuts the parameters that match a glob pattern.
struct SplitRule {
  std::string pattern;
  /// None leaves them whole.
  std::optional<std::int64_t> dimension;
  /// The dimension holds this many equal parts side by side, and each is cut on its own.
  std::int64_t groups = 1;
};

/// Give exactly one of `config`, `pretrained`, `mlp` and `ir`, or `pretrained` with a `config`
/// that overrides some of its keys.
struct ModelSettings {
  /// Hugging Face keys, as JSON or YAML: "{model_type: gpt2, n_layer: 4}".
  std::string config;
  /// A Hugging Face folder, or a name in the local hub cache.
  std::string pretrained;
  std::optional<MlpSettings> mlp;
  /// A .mlir file.
  std::filesystem::path ir;
  /// Starting values, by name. Without them, parameters are drawn from the seed.
  std::filesystem::path weights;
  /// A file of AOA statements, applied to `weights` or to those of `pretrained`.
  std::filesystem::path aoa;
  /// Glob patterns. Each must match a parameter.
  std::vector<std::string> frozen;
  /// These override the model's own splits, and later rules win. Each must match a parameter.
  std::vector<SplitRule> split;
};

enum class TokenType : std::uint8_t { UInt16, UInt32 };

/// Give exactly one of `text`, `tokens` and `tensors`. Each holds file names or glob patterns.
struct DataSettings {
  std::vector<std::string> text;
  std::vector<std::string> tokens;
  std::vector<std::string> tensors;
  /// Of token files with no header. UInt16 by default, if that can hold the vocabulary.
  std::optional<TokenType> tokenDtype;
  /// Predictions per row of text or tokens.
  std::int64_t sequenceLength = 64;
  bool shuffle = true;
  /// Held-out rows: other files of the same kind, or else the last share of the rows.
  std::vector<std::string> eval;
  double evalFraction = 0;
};

struct TrainSettings {
  /// Give at most one of these two. The default is 2000 steps.
  std::optional<std::int64_t> steps;
  std::optional<std::int64_t> epochs;
  /// Rows per step, over all ranks.
  std::int64_t batchSize = 12;
  /// By default each replica takes its share of the batch at once, or in as many parts as gradient
  /// merge or a pipeline asks for.
  std::optional<std::int64_t> microBatchSize;
  std::int64_t seed = 0;
  /// 0 evaluates only after the last step.
  std::int64_t evalEvery = 0;
  /// By default all held-out rows.
  std::optional<std::int64_t> evalRows;
};

/// Give at most one limit.
struct ClipSettings {
  std::optional<double> globalNorm;
  /// Of each tensor.
  std::optional<double> norm;
  std::optional<double> value;
};

enum class Schedule : std::uint8_t { Constant, Linear, Cosine };

struct ScheduleSettings {
  Schedule name = Schedule::Constant;
  std::int64_t warmupSteps = 0;
  double minLearningRate = 0;
  /// By default the decay runs from the end of the warm-up to the last step.
  std::optional<std::int64_t> decayStart;
  std::optional<std::int64_t> decaySteps;
};

enum class Optimizer : std::uint8_t { Sgd, Momentum, Adam, AdamW };

/// Changing a setting that the chosen optimizer does not have is an error.
struct OptimizerSettings {
  Optimizer name = Optimizer::AdamW;
  double learningRate = 1e-3;
  double momentum = 0.9;
  bool nesterov = false;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  /// For AdamW decoupled, and 0.01 by default unless LAMB replaces it. For the others L2, and 0.
  std::optional<double> weightDecay;
  double l1 = 0;
  /// Substrings of the names of parameters that get neither decay nor `l1`.
  std::vector<std::string> excludeFromWeightDecay;
  ClipSettings clip;
  ScheduleSettings schedule;
};

/// The job takes data * tensor * pipeline ranks.
struct ParallelSettings {
  /// Replicas of the model.
  std::int64_t data = 1;
  /// Ranks that share each layer's split parameters.
  std::int64_t tensor = 1;
  /// Stages, which each hold some of the layers.
  std::int64_t pipeline = 1;
  /// Whether the tensor ranks also share out the positions, between the split layers.
  bool sequence = false;
};

struct CheckpointSettings {
  /// Whether any is written. If so, there is one after the last step.
  bool enabled = true;
  /// Steps between checkpoints.
  std::optional<std::int64_t> every;
  std::optional<double> everyMinutes;
  /// How many of the newest stay. By default all do.
  std::optional<std::int64_t> keep;
};

/// Fill one in, or load it. Compiling checks it either way, and throws InputError. Relative paths
/// start at the working directory; those of a loaded job are absolute.
struct Job {
  ModelSettings model;
  DataSettings data;
  TrainSettings train;
  OptimizerSettings optimizer;
  ParallelSettings parallel;
  StrategySettings strategy;
  CheckpointSettings checkpoint;
  /// For error messages: where each dotted key was set, such as "job.yaml:12". May be empty.
  std::map<std::string, std::string> origins;

  /// Reads YAML or JSON, then applies overrides such as "train.steps=100". Throws InputError.
  static Job load(const std::filesystem::path &file,
                  const std::vector<std::string> &overrides = {});
  /// Text that loads as this job.
  std::string toYaml() const;
};

} // namespace dtc
