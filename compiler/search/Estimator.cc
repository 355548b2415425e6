// A probe is the job lowered for one replica and one stage, with one micro-batch. Rows are a
// run-time value, so it can be played at any size. Formulas then share its time and memory out
// among stages, as the model's units suggest, and add what replicas and stages exchange.

#include "compiler/search/Estimator.h"

#include "compiler/plan/Draft.h"
#include "compiler/plan/Prediction.h"
#include "compiler/plan/Timing.h"
#include "compiler/search/InParallel.h"
#include "dtc/Error.h"
#include "passes/pipeline/Balance.h"
#include "runtime/format/Footprint.h"
#include "runtime/format/Sizes.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <numeric>

namespace dtc::compiler {
namespace {

/// So many that activations dwarf all else that a step computes.
constexpr std::int64_t kProbeRows = 4096;
/// Of a micro-batch's work, forward, input gradients and weight gradients each take about this.
constexpr double kPhaseShare = 1.0 / 3;
constexpr double kFloatBytes = 4;

double real(auto number) { return static_cast<double>(number); }

/// A stage's part of the model. The first three are shares of the whole, as is the largest unit of
/// the model's largest.
struct StageShare {
  double flops = 0;
  double activations = 0;
  double parameters = 0;
  double largestUnit = 0;
  /// Elements of one row.
  double handedOn = 0;
};

std::vector<StageShare> shareOut(const ModelOutline &model, const JobLayout &layout) {
  ModelUnit whole = {.flops = 1, .activations = 1, .parameters = 1};
  double largest = 1;
  std::vector<double> costs;
  for (const ModelUnit &unit : model.units) {
    whole.flops += costs.emplace_back(unit.flops);
    whole.activations += unit.activations;
    whole.parameters += unit.parameters;
    largest = std::max(largest, unit.activations);
  }
  std::vector<StageShare> stages(layout.pipeline);
  for (const auto [unit, part] :
       llvm::zip(model.units, pipeline::balance(costs, layout.pipeline * layout.chunks))) {
    StageShare &stage = stages[part % layout.pipeline];
    stage.flops += unit.flops / whole.flops;
    stage.activations += unit.activations / whole.activations;
    stage.parameters += unit.parameters / whole.parameters;
    stage.largestUnit = std::max(stage.largestUnit, unit.activations / largest);
    stage.handedOn += unit.handedOn;
  }
  return stages;
}

/// The micro-batches whose activations a stage holds at once.
double inFlight(const JobLayout &layout, std::int64_t stage, std::int64_t microBatches) {
  if (layout.pipeline > 1 && layout.schedule == ScheduleMode::FThenB)
    return real(microBatches);
  const double fewer = layout.schedule == ScheduleMode::ZeroBubble ? 0 : real(stage);
  return std::min(real(microBatches), real(layout.pipeline) - (fewer / real(layout.chunks)));
}

} // namespace

Job withoutLayout(Job job) {
  job.parallel = {};
  job.train.microBatchSize.reset();
  job.strategy.gradientMerge.reset();
  job.strategy.sharding.reset();
  job.strategy.pipeline.reset();
  // One rank need not meet a budget that is meant for many.
  if (job.strategy.recompute && job.strategy.recompute->memoryBudget)
    job.strategy.recompute.reset();
  return job;
}

class Estimator::Probe {
public:
  Probe(const Estimator &owner, Family family)
      : job(owner.job), model(owner.model), cluster(owner.cluster) {
    const auto [tensor, sequence, recompute] = family;
    Job small = withoutLayout(
        withLayout(job, {.tensor = tensor, .sequence = sequence, .recompute = recompute}));
    small.parallel = {.tensor = tensor, .sequence = sequence};
    small.train.batchSize = std::max(small.train.batchSize, kProbeRows);
    recomputes = small.strategy.recompute.has_value();
    try {
      program = draft(small, owner.probeOptions, Detail::Commands).program;
      weigh();
    } catch (const InputError &error) {
      refusal = error.what();
    }
  }

  Estimate estimate(const JobLayout &layout) {
    if (!program)
      return {.refusal = refusal};
    std::vector<StageShare> &stages = shares[{layout.pipeline, layout.chunks}];
    if (stages.empty())
      stages = shareOut(model, layout);
    Estimate result = {.stepSeconds = secondsOf(layout, stages)};
    for (const std::int64_t stage : llvm::seq(layout.pipeline))
      result.bytes = std::max(result.bytes, bytesOf(layout, stages, stage));
    if (const auto &recompute = job.strategy.recompute; recompute && recompute->memoryBudget)
      result.bytes = std::min(result.bytes, real(*recompute->memoryBudget));
    return result;
  }

  /// Empty if the probe compiled.
  std::string refusal;

private:
  struct Times {
    double microBatch = 0;
    double update = 0;
  };

  /// Of the weights that the model reads, and of the values between its layers.
  double lowWidth() const {
    return job.strategy.amp && job.strategy.amp->level == AmpLevel::O2 ? 2 : kFloatBytes;
  }
  bool narrowsGradients() const { return job.strategy.amp && !job.strategy.amp->mainGrad; }
  bool shardsGradients(const JobLayout &layout) const {
    return layout.zeroStage >= 2 && !narrowsGradients();
  }
  std::int64_t shardsOf(const JobLayout &layout) const {
    const auto degree = job.strategy.sharding.value_or(ShardingStrategy()).degree;
    return layout.zeroStage > 0 ? degree.value_or(layout.data) : 1;
  }
  double handoffBytes(const JobLayout &layout, double elements) const {
    return elements * lowWidth() / real(layout.sequence ? layout.tensor : 1);
  }

  void weigh() {
    double stateBytes = 0;
    for (const auto &state : program->stages.front()->states) {
      const double elements =
          std::accumulate(state->shape.begin(), state->shape.end(), 1.0, std::multiplies());
      stateBytes += elements * real(format::byteWidth(state->type));
      if (format::isParameter(state->role))
        weightBytes += elements * lowWidth();
      if (state->role == format::Role::Parameter) {
        gradientBytes += elements * kFloatBytes;
        largestGradient = std::max(largestGradient, elements * kFloatBytes);
      }
    }
    optimizerBytes = stateBytes - weightBytes;
    rowBytes = (real(format::deviceBytes(*program, 0)) - stateBytes) / real(program->batch_size);
  }

  double bytesOf(const JobLayout &layout, std::span<const StageShare> stages,
                 std::int64_t index) const {
    const StageShare &stage = stages[index];
    const double shards = real(shardsOf(layout));
    const bool offloads = cluster.target == format::Target::Cuda && job.strategy.sharding &&
                          job.strategy.sharding->offload;
    const double state = stage.parameters * ((weightBytes / (layout.zeroStage == 3 ? shards : 1)) +
                                             (offloads ? 0 : optimizerBytes / shards));
    double gradients = stage.parameters * gradientBytes;
    if (shardsGradients(layout))
      gradients = std::min(gradients, (gradients / shards) + (2 * largestGradient));

    double saved = stage.activations * rowBytes;
    double passing = 0;
    if (recomputes) {
      saved = handoffBytes(layout, stage.handedOn);
      passing = rowBytes;
      for (const StageShare &each : stages)
        passing -= handoffBytes(layout, each.handedOn);
      passing = std::max(passing, 0.0) * stage.largestUnit;
    }
    const std::int64_t count = layout.microBatches(job.train.batchSize);
    const double activations =
        real(layout.microBatchSize) * ((inFlight(layout, index, count) * saved) + passing);
    // A lone micro-batch's gradients take the place of its activations.
    return state + (count > 1 ? gradients + activations : std::max(gradients, activations));
  }

  const Times &play(std::int64_t ranks, std::int64_t rows) {
    const auto [entry, isNew] = played.try_emplace({ranks, rows});
    Times &times = entry->second;
    if (!isNew)
      return times;
    program->batch_size = program->micro_batch_size = rows;
    format::StageT &stage = *program->stages.front();
    stage.host_offset = stage.arena_bytes = static_cast<std::uint64_t>(
        weightBytes + optimizerBytes + gradientBytes + (real(rows) * rowBytes));
    const Prediction prediction = predict(*program, cluster, placeRanks(cluster, ranks));
    for (const Task &task : prediction.stages.front().timeline)
      if (task.slot < 0)
        times.update += task.end - task.begin;
    times.microBatch = prediction.stepSeconds - times.update;
    return times;
  }

  double secondsOf(const JobLayout &layout, std::span<const StageShare> stages) {
    const Times &whole = play(layout.ranks(), layout.microBatchSize);
    const std::int64_t shards = shardsOf(layout);
    const Timing timing(cluster,
                        format::Mesh(static_cast<int>(layout.data), static_cast<int>(shards),
                                     static_cast<int>(layout.tensor),
                                     static_cast<int>(layout.pipeline)),
                        placeRanks(cluster, layout.ranks()));
    const double parameters = std::ranges::max(stages, {}, &StageShare::parameters).parameters;
    const auto collective = [&](Pattern pattern, format::Axis axis, double bytes) {
      if (axis == format::Axis::Shard && shards == 1)
        return 0.0;
      return timing.collectiveSeconds(pattern, axis, parameters * bytes, format::ElementType::F32);
    };
    const double sent = narrowsGradients() ? gradientBytes / 2 : gradientBytes;
    const double scatter = collective(Pattern::ReduceScatter, format::Axis::Shard, sent);
    const double gather = collective(Pattern::AllGather, format::Axis::Shard, weightBytes);
    // A GPU has one queue for all communication. While the replicas' traffic is in it, tensor ranks
    // and stages wait.
    const bool overlaps = cluster.target == format::Target::Cuda && layout.pipeline == 1;
    const auto exposed = [&](double traffic, double compute) {
      const double hidden = overlaps ? std::min(traffic, compute) : 0;
      return traffic - (layout.tensor == 1 ? hidden : hidden / 2);
    };

    const double slowest = std::ranges::max(stages, {}, &StageShare::flops).flops;
    const double compute = slowest * whole.microBatch;
    const double turn = compute + exposed((shardsGradients(layout) ? scatter : 0) +
                                              (layout.zeroStage == 3 ? 2 * gather : 0),
                                          compute);
    const double reduce = (shardsGradients(layout) ? 0 : scatter) +
                          collective(Pattern::AllReduce, format::Axis::Copy, sent / real(shards));
    const double finish = exposed(reduce, 2 * kPhaseShare * compute) +
                          (parameters * whole.update / real(shards)) +
                          (layout.zeroStage == 3 ? 0 : gather);
    return secondsOfTurns(layout, timing, turn, turn / slowest) + finish;
  }

  /// A micro-batch takes `turn` on the slowest stage, and `trip` on all together.
  double secondsOfTurns(const JobLayout &layout, const Timing &timing, double turn,
                        double trip) const {
    const double count = real(layout.microBatches(job.train.batchSize));
    if (layout.pipeline == 1)
      return count * turn;
    const double elements = std::ranges::max(model.units, {}, &ModelUnit::handedOn).handedOn;
    const double messages =
        2 * real(layout.chunks) *
        timing.messageSeconds(0, static_cast<int>(layout.pipeline - 1),
                              handoffBytes(layout, elements * real(layout.microBatchSize)));
    const bool fillsBubble = layout.schedule == ScheduleMode::ZeroBubble;
    const double bubble = (trip - turn) * (fillsBubble ? kPhaseShare : 1 / real(layout.chunks));
    // With fewer micro-batches than stages, no schedule is quicker than the first one's way.
    const double least = (trip - turn) * (fillsBubble ? 2 * kPhaseShare : 1);
    return std::max((count * turn) + bubble, turn + least) +
           ((count + real(layout.pipeline - 1)) * messages);
  }

  const Job &job;
  const ModelOutline &model;
  const Cluster &cluster;
  std::unique_ptr<format::ProgramT> program;
  bool recomputes = false;

  // All of one tensor rank.
  double weightBytes = 0;
  double optimizerBytes = 0;
  double gradientBytes = 0;
  double largestGradient = 0;
  double rowBytes = 0;

  /// By stages and chunks.
  std::map<std::pair<std::int64_t, std::int64_t>, std::vector<StageShare>> shares;
  /// By ranks and rows.
  std::map<std::pair<std::int64_t, std::int64_t>, Times> played;
};

Estimator::Estimator(const Job &job, const ModelOutline &model, const Cluster &cluster,
                     const CompileOptions &options)
    : job(job), model(model), cluster(cluster), probeOptions(quietly(options)) {
  // These may count on the replicas or stages that a probe lacks.
  std::erase_if(probeOptions.passes,
                [](const CustomPass &pass) { return pass.phase == PassPhase::Stage; });
}

Estimator::~Estimator() = default;

void Estimator::addProbes(std::span<const JobLayout> layouts) {
  std::vector<decltype(probes)::iterator> added;
  for (const JobLayout &layout : layouts)
    if (const auto [entry, isNew] =
            probes.try_emplace({layout.tensor, layout.sequence, layout.recompute});
        isNew)
      added.push_back(entry);
  forEachInParallel(
      added, [&](auto entry) { entry->second = std::make_unique<Probe>(*this, entry->first); });
}

std::vector<Estimate> Estimator::estimate(std::span<const JobLayout> layouts) {
  addProbes(layouts);
  std::vector<Estimate> estimates;
  for (const JobLayout &layout : layouts)
    estimates.push_back(
        probes.at({layout.tensor, layout.sequence, layout.recompute})->estimate(layout));
  return estimates;
}

} // namespace dtc::compiler
