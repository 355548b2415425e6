#include "compiler/PassSettings.h"

#include "compiler/job/Schema.h"

#include <array>
#include <cmath>

namespace dtc::compiler {
namespace {

std::pair<std::string, double> clipOf(const ClipSettings &clip) {
  if (clip.globalNorm)
    return {"global_norm", *clip.globalNorm};
  if (clip.norm)
    return {"norm", *clip.norm};
  if (clip.value)
    return {"value", *clip.value};
  return {"none", 0};
}

AmpSettings settingsOf(const AmpStrategy &amp) {
  return {.dtype = std::string(nameOf(amp.dtype)),
          .level = std::string(nameOf(amp.level)),
          .mainGrad = amp.mainGrad,
          .useGuard = amp.useFp16Guard,
          .whiteList = amp.customWhiteList,
          .blackList = amp.customBlackList,
          .blackValueNames = amp.customBlackVarnames,
          .initLossScaling = amp.initLossScaling,
          .dynamicLossScaling = amp.useDynamicLossScaling,
          .incrEveryNSteps = amp.incrEveryNSteps,
          .decrEveryNNanOrInf = amp.decrEveryNNanOrInf,
          .incrRatio = amp.incrRatio,
          .decrRatio = amp.decrRatio};
}

RecomputeSettings settingsOf(const RecomputeStrategy &recompute) {
  return {.checkpoints = recompute.checkpoints,
          .offload = recompute.enableOffload,
          .memoryBudget = static_cast<std::uint64_t>(recompute.memoryBudget.value_or(0))};
}

GradientMergeSettings settingsOf(const GradientMergeStrategy &merge) {
  return {.steps = merge.kSteps.value_or(1), .average = merge.avg};
}

LarsSettings settingsOf(const LarsStrategy &lars) {
  return {.coefficient = lars.coeff,
          .weightDecay = lars.weightDecay,
          .epsilon = lars.epsilon,
          .excludeFromWeightDecay = lars.excludeFromWeightDecay};
}

LambSettings settingsOf(const LambStrategy &lamb) {
  return {.weightDecay = lamb.weightDecay, .excludeFromWeightDecay = lamb.excludeFromWeightDecay};
}

DgcSettings settingsOf(const DgcStrategy &dgc) {
  return {.rampupBeginStep = dgc.rampupBeginStep,
          .rampupStep = dgc.rampupStep,
          .sparsity = dgc.sparsity,
          .minElements = dgc.minElements};
}

LocalSgdSettings settingsOf(const LocalSgdStrategy &local) {
  return {.steps = local.kSteps, .beginStep = local.beginStep};
}

LocalSgdSettings settingsOf(const AdaptiveLocalSgdStrategy &local) {
  return {.steps = local.initKSteps, .beginStep = local.beginStep, .adaptive = true};
}

AspSettings settingsOf(const AspStrategy &asp) {
  return {.mask = std::string(nameOf(asp.maskAlgo)), .exclude = asp.exclude};
}

ShardingSettings settingsOf(const ShardingStrategy &sharding) {
  return {.stage = sharding.stage,
          .degree = sharding.degree.value_or(0),
          .segmentBytes =
              static_cast<std::int64_t>(std::ceil(sharding.segmentBroadcastMb * 0x1p20)),
          .offload = sharding.offload};
}

/// One stage has nothing to schedule.
PipeliningSettings pipeliningOf(const Job &job) {
  if (job.parallel.pipeline == 1)
    return {};
  const PipelineStrategy pipeline = job.strategy.pipeline.value_or(PipelineStrategy());
  return {.mode = std::string(nameOf(pipeline.scheduleMode)),
          .chunks = pipeline.scheduleMode == ScheduleMode::Interleaved ? pipeline.chunks : 1};
}

template <typename Strategy>
auto settingsIfOn(const std::optional<Strategy> &strategy) {
  return strategy ? std::optional(settingsOf(*strategy)) : std::nullopt;
}

} // namespace

PipelineSettings pipelineSettingsOf(const Job &job) {
  const OptimizerSettings &optimizer = job.optimizer;
  const ScheduleSettings &schedule = optimizer.schedule;
  const StrategySettings &strategy = job.strategy;
  const auto [clip, clipLimit] = clipOf(optimizer.clip);
  return {.batchSize = job.train.batchSize,
          .microBatchSize = job.train.microBatchSize.value_or(0),
          .replicas = job.parallel.data,
          .seed = static_cast<std::uint64_t>(job.train.seed),
          .frozen = job.model.frozen,
          .optimizer = std::string(nameOf(optimizer.name)),
          .momentum = optimizer.momentum,
          .nesterov = optimizer.nesterov,
          .beta1 = optimizer.beta1,
          .beta2 = optimizer.beta2,
          .epsilon = optimizer.epsilon,
          .weightDecay = optimizer.weightDecay.value_or(0),
          .l1 = optimizer.l1,
          .excludeFromWeightDecay = optimizer.excludeFromWeightDecay,
          .clip = clip,
          .clipLimit = clipLimit,
          .learningRate = optimizer.learningRate,
          .schedule = std::string(nameOf(schedule.name)),
          .minLearningRate = schedule.minLearningRate,
          .warmupSteps = schedule.warmupSteps,
          .decayStart = schedule.decayStart.value_or(schedule.warmupSteps),
          .decaySteps = schedule.decaySteps.value_or(0),
          .amp = settingsIfOn(strategy.amp),
          .recompute = settingsIfOn(strategy.recompute),
          .gradientMerge = settingsIfOn(strategy.gradientMerge),
          .lars = settingsIfOn(strategy.lars),
          .lamb = settingsIfOn(strategy.lamb),
          .dgc = settingsIfOn(strategy.dgc),
          .localSgd = strategy.localSgd ? settingsIfOn(strategy.localSgd)
                                        : settingsIfOn(strategy.adaptiveLocalSgd),
          .asp = settingsIfOn(strategy.asp),
          .tensorRanks = job.parallel.tensor,
          .sequenceParallel = job.parallel.sequence && job.parallel.tensor > 1,
          .stages = job.parallel.pipeline,
          .pipelining = pipeliningOf(job),
          .sharding = settingsIfOn(strategy.sharding)};
}

std::optional<std::string> strategyKeyOf(std::string_view pass, const PipelineSettings &settings) {
  const bool isAdaptive = settings.localSgd && settings.localSgd->adaptive;
  const char *local = isAdaptive ? "strategy.adaptive_localsgd" : "strategy.localsgd";
  const auto owners = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"dtc-amp", "strategy.amp"},
      {"dtc-scale-loss", "strategy.amp"},
      {"dtc-narrow-gradients", "strategy.amp"},
      {"dtc-unscale-gradients", "strategy.amp"},
      {"dtc-store-low-parameters", "strategy.amp"},
      {"dtc-skip-overflows", "strategy.amp"},
      {"dtc-recompute", "strategy.recompute"},
      {"dtc-merge-gradients", "strategy.gradient_merge"},
      {"dtc-lars", "strategy.lars"},
      {"dtc-lamb", "strategy.lamb"},
      {"dtc-dgc", "strategy.dgc"},
      {"dtc-localsgd", local},
      {"dtc-keep-gradients-local", settings.dgc ? "strategy.dgc" : local},
      {"dtc-asp", "strategy.asp"},
      {"dtc-shard", "strategy.sharding"},
      {"dtc-tensor-parallel", "parallel.tensor"},
      {"dtc-assign-stages", "parallel.pipeline"},
      {"dtc-split-stages", "parallel.pipeline"},
      {"dtc-schedule-micro-batches", "train.batch_size"},
  });
  for (const auto &[name, owner] : owners)
    if (name == pass)
      return std::string(owner);
  return std::nullopt;
}

} // namespace dtc::compiler
