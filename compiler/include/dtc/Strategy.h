// A job's `strategy` section. docs/job.md has every key, default and limit.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace dtc {

enum class AmpType : std::uint8_t { BFloat16, Float16 };
/// O1 runs products, and the ops that follow them, in 16 bits. O2 runs all but the black list so.
enum class AmpLevel : std::uint8_t { O1, O2 };

/// Mixed precision.
struct AmpStrategy {
  AmpType dtype = AmpType::BFloat16;
  AmpLevel level = AmpLevel::O1;
  /// Whether gradients are added up and exchanged in fp32.
  bool mainGrad = true;
  /// Whether only the ops under ModelBuilder::lowPrecision run in 16 bits.
  bool useFp16Guard = false;
  /// Names of ops that run in 16 bits, and of ops that stay in fp32.
  std::vector<std::string> customWhiteList;
  std::vector<std::string> customBlackList;
  /// Ops that make or use a value of one of these names stay in fp32.
  std::vector<std::string> customBlackVarnames;

  // Only Float16 scales the loss. With BFloat16, changing one of these is an error.
  double initLossScaling = 32768;
  bool useDynamicLossScaling = true;
  std::int64_t incrEveryNSteps = 1000;
  std::int64_t decrEveryNNanOrInf = 2;
  double incrRatio = 2;
  double decrRatio = 0.8;
};

/// Give at most one of `checkpoints` and `memoryBudget`. By default each layer's output is kept.
struct RecomputeStrategy {
  /// Names of the values to keep.
  std::vector<std::string> checkpoints;
  /// Bytes per rank. The compiler chooses what to keep.
  std::optional<std::int64_t> memoryBudget;
  bool enableOffload = false;
};

struct GradientMergeStrategy {
  /// A replica's micro-batches per step. By default what the job's other settings give.
  std::optional<std::int64_t> kSteps;
  /// False multiplies the gradient by `kSteps`.
  bool avg = true;
};

/// ZeRO, over the replicas.
struct ShardingStrategy {
  /// 1 splits the optimizer's state, 2 also the gradients, and 3 also the parameters.
  std::int64_t stage = 3;
  /// The replicas that share one copy. It divides their number, which is the default.
  std::optional<std::int64_t> degree;
  /// The MiB that are gathered or reduced at a time.
  double segmentBroadcastMb = 32;
  /// Whether the pieces stay in host memory.
  bool offload = false;
};

/// What PyTorch and Paddle call `fully_shard`: everything is split, over all replicas.
inline ShardingStrategy fullyShard() { return {}; }

enum class ScheduleMode : std::uint8_t { FThenB, OneFOneB, Interleaved, ZeroBubble };

/// How the stages of `ParallelSettings::pipeline` take their micro-batches.
struct PipelineStrategy {
  ScheduleMode scheduleMode = ScheduleMode::OneFOneB;
  /// Runs of layers on each stage. Changing it is an error unless the mode is Interleaved.
  std::int64_t chunks = 2;
  /// Other names for gradient merge's `kSteps` and for `TrainSettings::microBatchSize`. With none
  /// of the four, the count is one that keeps the stages busy.
  std::optional<std::int64_t> accumulateSteps;
  std::optional<std::int64_t> microBatchSize;
};

/// Deep gradient compression. It needs Optimizer::Momentum.
struct DgcStrategy {
  /// The number of dense steps at the start.
  std::int64_t rampupBeginStep = 0;
  /// The number of steps over which the levels of `sparsity` take turns. The last one stays.
  std::int64_t rampupStep = 1;
  std::vector<double> sparsity = {0.999};
  /// Smaller parameters are not compressed.
  std::int64_t minElements = 16384;
};

/// Replicas average their parameters after each step up to `beginStep`, then after every `kSteps`.
struct LocalSgdStrategy {
  std::int64_t kSteps = 1;
  std::int64_t beginStep = 1;
};

/// LocalSGD whose period follows the loss and the learning rate.
struct AdaptiveLocalSgdStrategy {
  std::int64_t initKSteps = 1;
  std::int64_t beginStep = 1;
};

/// It needs Optimizer::Momentum.
struct LarsStrategy {
  double coeff = 0.001;
  double weightDecay = 0.0005;
  double epsilon = 0;
  /// Substrings of the names of parameters that get neither decay nor a trust ratio.
  std::vector<std::string> excludeFromWeightDecay;
};

/// It needs Optimizer::Adam or Optimizer::AdamW.
struct LambStrategy {
  double weightDecay = 0.01;
  /// Substrings of the names of parameters that get neither decay nor a trust ratio.
  std::vector<std::string> excludeFromWeightDecay;
};

enum class MaskAlgo : std::uint8_t { Mask1d, Mask2dGreedy, Mask2dBest };

/// 2:4 sparsity.
struct AspStrategy {
  MaskAlgo maskAlgo = MaskAlgo::Mask1d;
  /// Substrings of the names of weights that stay dense.
  std::vector<std::string> exclude;
};

/// Each is off unless it is given. They all combine, except two of `lars`, `lamb` and `dgc`, and
/// two of `sharding`, `dgc`, `localSgd` and `adaptiveLocalSgd`.
struct StrategySettings {
  std::optional<AmpStrategy> amp;
  std::optional<RecomputeStrategy> recompute;
  std::optional<GradientMergeStrategy> gradientMerge;
  std::optional<ShardingStrategy> sharding;
  std::optional<PipelineStrategy> pipeline;
  std::optional<DgcStrategy> dgc;
  std::optional<LocalSgdStrategy> localSgd;
  std::optional<AdaptiveLocalSgdStrategy> adaptiveLocalSgd;
  std::optional<LarsStrategy> lars;
  std::optional<LambStrategy> lamb;
  std::optional<AspStrategy> asp;
};

} // namespace dtc
