#include "passes/Pipeline.h"

#include "passes/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace dtc {
namespace {

#define GEN_PASS_REGISTRATION
#include "passes/Passes.h.inc"

/// From a model to the serial program, which is what the job means.
void buildTrainingStep(OpPassManager &passes, const PipelineSettings &job) {
  passes.addPass(createCheckModelPass());
  passes.addPass(createFreezePass({.patterns = llvm::to_vector(job.frozen)}));
  passes.addPass(createBoundIndicesPass());
  // Before anything copies or moves an op, so that keys depend on the model alone.
  passes.addPass(createKeyRandomnessPass({.seed = job.seed}));

  passes.addPass(createBuildStepPass({.batchSize = job.batchSize}));
  passes.addPass(createAutodiffPass());
  // Regularization follows clipping, so its terms are neither clipped nor part of the norm.
  passes.addPass(createClipPass({.kind = job.clip, .limit = job.clipLimit}));
  const bool decoupled = job.optimizer == "adamw";
  const auto exclude = llvm::to_vector(job.excludeFromWeightDecay);
  passes.addPass(createRegularizePass(
      {.l1 = job.l1, .l2 = decoupled ? 0 : job.weightDecay, .exclude = exclude}));
  passes.addPass(createApplyOptimizerPass({.optimizer = job.optimizer,
                                           .momentum = job.momentum,
                                           .nesterov = job.nesterov,
                                           .beta1 = job.beta1,
                                           .beta2 = job.beta2,
                                           .epsilon = job.epsilon,
                                           .decay = decoupled ? job.weightDecay : 0,
                                           .exclude = exclude,
                                           .learningRate = job.learningRate,
                                           .schedule = job.schedule,
                                           .minLearningRate = job.minLearningRate,
                                           .warmupSteps = job.warmupSteps,
                                           .decayStart = job.decayStart,
                                           .decaySteps = job.decaySteps}));
  // Last, once all state is declared.
  passes.addPass(createBuildStartupPass({.seed = job.seed}));
}

/// Replicas come first, so that only one replica's slots are ever spelled out.
void buildDistribution(OpPassManager &passes, const PipelineSettings &job) {
  passes.addPass(createDataParallelPass({.replicas = job.replicas}));
  passes.addPass(createScheduleMicroBatchesPass({.size = job.microBatchSize}));
}

/// From a placed step to one rank's commands.
void buildLowering(OpPassManager &passes) {
  passes.addPass(createLocalizePass());
  // Everything costly works on fragments, before they are inlined once per slot. CSE thereby also
  // stays within forward or backward, and never chooses to keep what backward meant to recompute.
  passes.addPass(createDecomposePass());
  passes.addPass(createCanonicalizerPass());
  passes.addPass(createCSEPass());
  passes.addPass(createFoldAddendsPass());
  passes.addPass(createFusePass());

  passes.addPass(createInlineFragmentsPass());
  passes.addPass(createBucketReductionsPass());
  passes.addPass(createBufferizePass());
  // Before planning, since a sweep's buffers all live at once.
  passes.addPass(createFormSweepsPass());
  passes.addPass(createPlanMemoryPass());
}

/// PipelineSettings, as text.
struct Options : PassPipelineOptions<Options> {
  PipelineSettings settings() const {
    return {batchSize,
            microBatchSize,
            replicas,
            seed,
            {frozen.begin(), frozen.end()},
            optimizer,
            momentum,
            nesterov,
            beta1,
            beta2,
            epsilon,
            weightDecay,
            l1,
            {excludeFromWeightDecay.begin(), excludeFromWeightDecay.end()},
            clip,
            clipLimit,
            learningRate,
            schedule,
            minLearningRate,
            warmupSteps,
            decayStart,
            decaySteps};
  }

  PipelineSettings defaults;
  Option<int64_t> batchSize{*this, "batch-size", llvm::cl::init(defaults.batchSize)};
  Option<int64_t> microBatchSize{*this, "micro-batch-size",
                                 llvm::cl::init(defaults.microBatchSize)};
  Option<int64_t> replicas{*this, "replicas", llvm::cl::init(defaults.replicas)};
  Option<uint64_t> seed{*this, "seed", llvm::cl::init(defaults.seed)};
  ListOption<std::string> frozen{*this, "frozen"};
  Option<std::string> optimizer{*this, "optimizer", llvm::cl::init(defaults.optimizer)};
  Option<double> momentum{*this, "momentum", llvm::cl::init(defaults.momentum)};
  Option<bool> nesterov{*this, "nesterov", llvm::cl::init(defaults.nesterov)};
  Option<double> beta1{*this, "beta1", llvm::cl::init(defaults.beta1)};
  Option<double> beta2{*this, "beta2", llvm::cl::init(defaults.beta2)};
  Option<double> epsilon{*this, "epsilon", llvm::cl::init(defaults.epsilon)};
  Option<double> weightDecay{*this, "weight-decay", llvm::cl::init(defaults.weightDecay)};
  Option<double> l1{*this, "l1", llvm::cl::init(defaults.l1)};
  ListOption<std::string> excludeFromWeightDecay{*this, "exclude-from-weight-decay"};
  Option<std::string> clip{*this, "clip", llvm::cl::init(defaults.clip)};
  Option<double> clipLimit{*this, "clip-limit", llvm::cl::init(defaults.clipLimit)};
  Option<double> learningRate{*this, "learning-rate", llvm::cl::init(defaults.learningRate)};
  Option<std::string> schedule{*this, "schedule", llvm::cl::init(defaults.schedule)};
  Option<double> minLearningRate{*this, "min-learning-rate",
                                 llvm::cl::init(defaults.minLearningRate)};
  Option<int64_t> warmupSteps{*this, "warmup-steps", llvm::cl::init(defaults.warmupSteps)};
  Option<int64_t> decayStart{*this, "decay-start", llvm::cl::init(defaults.decayStart)};
  Option<int64_t> decaySteps{*this, "decay-steps", llvm::cl::init(defaults.decaySteps)};
};

} // namespace

void buildDefaultPipeline(OpPassManager &passes, const PipelineSettings &settings) {
  buildTrainingStep(passes, settings);
  buildDistribution(passes, settings);
  buildLowering(passes);
}

void registerPassesAndPipelines() {
  registerDtcPasses();
  PassPipelineRegistration<Options>("dtc-training-step", "From a model to its serial training step",
                                    [](OpPassManager &passes, const Options &options) {
                                      buildTrainingStep(passes, options.settings());
                                    });
  PassPipelineRegistration<>("dtc-lower", "From a training step to one rank's commands",
                             buildLowering);
  PassPipelineRegistration<Options>("dtc-default", "From a model to one rank's commands",
                                    [](OpPassManager &passes, const Options &options) {
                                      buildDefaultPipeline(passes, options.settings());
                                    });
}

} // namespace dtc
