#include "dtc/Job.h"

#include "compiler/job/Checks.h"
#include "compiler/job/Schema.h"
#include "compiler/job/Yaml.h"

#include <algorithm>
#include <format>

namespace dtc {
namespace compiler {
namespace {

constexpr std::int64_t kDefaultSteps = 2000;
constexpr double kDefaultAdamWDecay = 0.01;
/// Per replica and step. Each is a stretch of the program.
constexpr std::int64_t kMaxMicroBatches = 4096;

std::int64_t divideRoundingUp(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// Takes keys of one section, each with whether it is given, and returns whether any is.
bool checkAtMostOne(const Job &job, std::string_view section,
                    std::initializer_list<std::pair<std::string_view, bool>> keys) {
  std::string first;
  for (const auto &[name, isGiven] : keys) {
    if (isGiven && !first.empty())
      failAt(job.origins, joinKey(section, name),
             std::format("cannot be given with {}; remove one, or set it to null", first));
    if (isGiven)
      first = joinKey(section, name);
  }
  return !first.empty();
}

void checkSources(const Job &job) {
  const ModelSettings &model = job.model;
  if (!checkAtMostOne(job, "model",
                      {{"config", !model.config.empty() && model.pretrained.empty()},
                       {"pretrained", !model.pretrained.empty()},
                       {"mlp", model.mlp.has_value()},
                       {"ir", !model.ir.empty()}}))
    failAt(job.origins, "model", "needs one of config, pretrained, mlp and ir");

  const DataSettings &data = job.data;
  if (!checkAtMostOne(job, "data",
                      {{"text", !data.text.empty()},
                       {"tokens", !data.tokens.empty()},
                       {"tensors", !data.tensors.empty()}}))
    failAt(job.origins, "data", "needs one of text, tokens and tensors");
  if (model.mlp && data.tensors.empty())
    failAt(job.origins, "model.mlp", "needs data.tensors, not text or tokens");
}

void checkMlp(const Job &job, const MlpSettings &mlp) {
  const std::int64_t layers = std::ssize(mlp.sizes) - 1;
  if (layers < 1 || layers > kMaxLayers)
    failAt(job.origins, "model.mlp.sizes",
           std::format("needs the input's width, then those of 1 to {} layers", kMaxLayers));
  if (mlp.bias.size() != 1 && std::ssize(mlp.bias) != layers)
    failAt(job.origins, "model.mlp.bias",
           std::format("has {} flags for {} layers", mlp.bias.size(), layers));
}

void checkEvaluation(const Job &job) {
  const bool holdsOut = checkAtMostOne(
      job, "data",
      {{"eval", !job.data.eval.empty()}, {"eval_fraction", job.data.evalFraction > 0}});
  if (!holdsOut && (job.train.evalEvery > 0 || job.train.evalRows))
    failAt(job.origins, job.train.evalRows ? "train.eval_rows" : "train.eval_every",
           "needs held-out rows: data.eval or data.eval_fraction");
}

void checkBatches(const Job &job) {
  const TrainSettings &train = job.train;
  checkAtMostOne(job, "train",
                 {{"steps", train.steps.has_value()}, {"epochs", train.epochs.has_value()}});
  const std::int64_t micro = train.microBatchSize.value_or(train.batchSize);
  if (micro > train.batchSize)
    failAt(job.origins, "train.micro_batch_size",
           std::format("{} is more than train.batch_size, {}", micro, train.batchSize));
  if (const std::int64_t count = divideRoundingUp(train.batchSize, micro * job.parallel.data);
      count > kMaxMicroBatches)
    failAt(job.origins, "train.micro_batch_size",
           std::format("gives a replica {} micro-batches a step, over the limit of {}", count,
                       kMaxMicroBatches));
}

void checkOptimizer(const Job &job) {
  const ClipSettings &clip = job.optimizer.clip;
  checkAtMostOne(job, "optimizer.clip",
                 {{"global_norm", clip.globalNorm.has_value()},
                  {"norm", clip.norm.has_value()},
                  {"value", clip.value.has_value()}});
  const ScheduleSettings &schedule = job.optimizer.schedule;
  if (schedule.minLearningRate > job.optimizer.learningRate)
    failAt(job.origins, "optimizer.schedule.min_learning_rate",
           std::format("{} is more than optimizer.learning_rate, {}", schedule.minLearningRate,
                       job.optimizer.learningRate));
  if (schedule.decayStart && *schedule.decayStart < schedule.warmupSteps)
    failAt(job.origins, "optimizer.schedule.decay_start",
           std::format("{} lies within the {} warmup_steps", *schedule.decayStart,
                       schedule.warmupSteps));
}

void checkSettings(const Job &job) {
  if (job.model.mlp)
    checkMlp(job, *job.model.mlp);
  checkEvaluation(job);
  checkBatches(job);
  checkOptimizer(job);
}

std::int64_t countSteps(const Job &job, std::optional<std::int64_t> rows) {
  if (!job.train.epochs)
    return job.train.steps.value_or(kDefaultSteps);
  if (!rows)
    failAt(job.origins, "train.epochs", "needs a job's data; give train.steps instead");
  std::int64_t steps = 0;
  if (__builtin_mul_overflow(*job.train.epochs, divideRoundingUp(*rows, job.train.batchSize),
                             &steps))
    failAt(job.origins, "train.epochs", "makes more steps than can be counted");
  return steps;
}

} // namespace

Job checkedSettings(const Job &job) {
  // Going through text gives fields that were set in C++ the checks of the file's keys.
  Job checked = readJob(parseYaml(job.toYaml(), ""), /*origins=*/{});
  checked.origins = job.origins;
  checkSettings(checked);
  return checked;
}

Job checkedJob(const Job &job) {
  Job checked = checkedSettings(job);
  checkSources(checked);
  return checked;
}

std::int64_t fillDefaults(Job &job, std::optional<std::int64_t> rows) {
  const std::int64_t steps = countSteps(job, rows);
  TrainSettings &train = job.train;
  if (!train.epochs)
    train.steps = steps;
  train.microBatchSize =
      train.microBatchSize.value_or(divideRoundingUp(train.batchSize, job.parallel.data));

  OptimizerSettings &optimizer = job.optimizer;
  optimizer.weightDecay =
      optimizer.weightDecay.value_or(optimizer.name == Optimizer::AdamW ? kDefaultAdamWDecay : 0);
  if (ScheduleSettings &schedule = optimizer.schedule; schedule.name != Schedule::Constant) {
    const std::int64_t start = schedule.decayStart.value_or(schedule.warmupSteps);
    schedule.decayStart = start;
    schedule.decaySteps = schedule.decaySteps.value_or(std::max<std::int64_t>(steps - start, 1));
  }
  return steps;
}

} // namespace compiler

Job Job::load(const std::filesystem::path &file, const std::vector<std::string> &overrides) {
  auto document = compiler::Document::load(file);
  for (const std::string &assignment : overrides)
    document.set(assignment);
  Job job = compiler::readJob(document.root, std::move(document.origins));
  compiler::checkSources(job);
  compiler::checkSettings(job);
  return job;
}

std::string Job::toYaml() const { return compiler::writeJob(*this); }

} // namespace dtc
