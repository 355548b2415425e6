#include "passes/Passes.h"
#include "passes/analysis/BatchLayout.h"
#include "passes/pipeline/Messages.h"
#include "passes/pipeline/Repeater.h"
#include "passes/pipeline/Schedule.h"
#include "passes/support/Functions.h"
#include "passes/support/Regions.h"

#include <deque>
#include <map>

using namespace mlir;
using namespace dtc::train;
using namespace dtc::pipeline;

namespace dtc {

#define GEN_PASS_DEF_SCHEDULEMICROBATCHESPASS
#include "passes/Passes.h.inc"

namespace {

constexpr int64_t kMaxSlots = 4096;

/// The runs of parts' fragments, by phase and part.
using PartRuns = std::map<std::pair<Phase, int64_t>, RunOp>;

/// Runs that one micro-batch goes through without waiting for a total over the others.
SmallVector<SmallVector<RunOp>> findWaves(ArrayRef<RunOp> runs) {
  SmallVector<SmallVector<RunOp>> waves;
  for (RunOp run : runs) {
    const auto waits = [&](Value input) {
      return !input.getDefiningOp<RunOp>() &&
             llvm::any_of(sourcesOf(input), [&](Operation *source) {
               return isa<TotalOp>(source) && waves.back().front()->isBeforeInBlock(source);
             });
    };
    if (waves.empty() || llvm::any_of(run.getInputs(), waits))
      waves.emplace_back();
    waves.back().push_back(run);
  }
  return waves;
}

/// Schedules one entry point, on all stages.
class Scheduler {
public:
  Scheduler(ArrayRef<func::FuncOp> entries, int64_t slots) : entries(entries), slots(slots) {
    for (const func::FuncOp entry : entries)
      stages.emplace_back(entry);
  }

  LogicalResult run() {
    if (failed(findRunsAndMessages()))
      return failure();
    for (auto [stage, runs] : llvm::zip_equal(stages, otherRuns)) {
      for (const SmallVector<RunOp> &wave : findWaves(runs)) {
        stage.builder.setInsertionPoint(wave.front());
        for (const int64_t slot : llvm::seq(slots))
          for (const RunOp run : wave)
            stage.repeat(run, slot);
      }
    }
    if (!partRuns.empty()) {
      const FailureOr<Schedule> schedule = takeSchedule();
      if (failed(schedule) || failed(follow(*schedule)))
        return failure();
    }
    for (Repeater &stage : stages)
      stage.finish();
    return success();
  }

private:
  LogicalResult findRunsAndMessages() {
    for (auto [index, stage] : llvm::enumerate(stages)) {
      if (failed(stage.check()))
        return failure();
      func::FuncOp entry = entries[index];
      const SymbolTable symbols(entry->getParentOp());
      otherRuns.emplace_back();
      for (RunOp run : entry.getOps<RunOp>()) {
        Operation *fragment = symbols.lookup(run.getFragment());
        const auto name = fragment->getAttrOfType<StringAttr>(kPhaseAttr);
        const auto part = fragment->getAttrOfType<IntegerAttr>(kPartAttr);
        const std::optional<Phase> phase = name ? parsePhase(name) : std::nullopt;
        if (!phase || !part)
          otherRuns.back().push_back(run);
        else if (part.getInt() < 0 || part.getInt() >= kMaxParts)
          return run.emitOpError() << "runs a part outside 0 to " << kMaxParts - 1;
        else if (part.getInt() % stages.size() != index ||
                 !partRuns.try_emplace({*phase, part.getInt()}, run).second)
          return run.emitOpError("runs a part twice, or on another stage than its own");
      }
    }

    const auto messages = findMessages(entries);
    if (failed(messages))
      return failure();
    for (const Message &message : *messages) {
      const RunOp source = stages[message.from].sourceOf(message.sent);
      if (!source || llvm::is_contained(otherRuns[message.from], source))
        return emitError(message.sent.getLoc(), "stages only send what a part's fragment makes");
      messagesOf[source].push_back(message);
    }
    return success();
  }

  FailureOr<Schedule> takeSchedule() {
    const auto name = entries.front()->getAttrOfType<StringAttr>(kScheduleAttr);
    const std::optional<Mode> mode = name ? parseMode(name) : std::nullopt;
    if (!mode)
      return entries.front()->emitOpError("runs parts of a pipeline, but names no known schedule");
    for (const func::FuncOp entry : entries)
      entry->removeAttr(kScheduleAttr);

    const int64_t count = std::ssize(stages);
    int64_t chunks = 1;
    for (const auto &[phase, part] : llvm::make_first_range(partRuns))
      chunks = std::max(chunks, part / count + 1);
    const Schedule schedule = makeSchedule(*mode, count, chunks * count, slots);
    return partRuns.rbegin()->first.first == Phase::Forward ? forwardOnly(schedule) : schedule;
  }

  /// All that is made at one time of the schedule travels in one round, before the tasks that start
  /// then. In 1F1B that pairs each activation with the gradient that goes the other way.
  LogicalResult follow(const Schedule &schedule) {
    if (auto [task, run] = *partRuns.rbegin(); task.first > schedule.lastPhase)
      return run.emitOpError("runs weight gradients, for which only zero_bubble has a place");
    auto timeline = play(schedule);
    if (!timeline)
      return emitError(entries.front()->getLoc(), llvm::toString(timeline.takeError()));

    struct Moment {
      SmallVector<Task> ending;
      SmallVector<Task> beginning;
    };
    std::map<int64_t, Moment> moments;
    for (const auto &[task, begin, end] : *timeline) {
      if (partRuns.contains({task.phase, task.part})) {
        moments[begin].beginning.push_back(task);
        moments[end].ending.push_back(task);
      }
    }
    for (const auto &[task, run] : llvm::reverse(partRuns))
      stageOf(task.second).builder.setInsertionPoint(run);
    for (const auto &[time, moment] : moments) {
      sendResults(moment.ending);
      for (const Task &task : moment.beginning)
        stageOf(task.part).repeat(partRuns[{task.phase, task.part}], task.slot);
    }
    return success();
  }

  void sendResults(ArrayRef<Task> tasks) {
    SmallVector<Message> round;
    SmallVector<Value> originals;
    for (const Task &task : tasks) {
      for (Message message : messagesOf.lookup(partRuns[{task.phase, task.part}])) {
        message.slot = task.slot;
        message.sent = stages[message.from].valuesOf(task.slot).lookup(message.sent);
        originals.push_back(message.received);
        round.push_back(message);
      }
    }
    exchange(round, [&](int64_t stage) -> OpBuilder & { return stages[stage].builder; });
    for (auto [message, original] : llvm::zip_equal(round, originals))
      stages[message.to].valuesOf(message.slot).map(original, message.received);
  }

  Repeater &stageOf(int64_t part) { return stages[part % std::ssize(stages)]; }

  ArrayRef<func::FuncOp> entries;
  int64_t slots;
  std::deque<Repeater> stages;
  PartRuns partRuns;
  /// By stage. Such a run waits for no other stage.
  std::vector<SmallVector<RunOp>> otherRuns;
  DenseMap<Operation *, SmallVector<Message>> messagesOf;
};

void warnOfIdleReplicas(ModuleOp root, const BatchLayout &layout) {
  const int64_t count = llvm::divideCeilSigned(layout.batchSize, layout.microBatchSize);
  if (count >= layout.replicas)
    return;
  InFlightDiagnostic warning = emitWarning(root.getLoc());
  warning << "only " << count << " of the " << layout.replicas
          << " replicas ever get rows, since a batch makes no more micro-batches";
  if (llvm::any_of(dist::stagesOf(root).front().getOps<StateOp>(), [](StateOp state) {
        return state.getRole() == Role::Parameter && state.getPerReplica();
      }))
    warning << ", and the idle ones still count in LocalSGD's average";
  warning << "; raise batch_size"
          << (layout.batchSize >= layout.replicas ? ", or lower micro_batch_size" : "");
}

struct ScheduleMicroBatches : impl::ScheduleMicroBatchesPassBase<ScheduleMicroBatches> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(schedule(getOperation())))
      signalPassFailure();
  }

  LogicalResult schedule(ModuleOp root) {
    const auto layout = chooseLayout(root);
    if (failed(layout))
      return failure();
    const SmallVector<ModuleOp> stages = dist::stagesOf(root);
    for (func::FuncOp first : entryPoints(stages.front())) {
      SmallVector<func::FuncOp> entries;
      for (const ModuleOp stage : stages) {
        const auto entry = findFunction(stage, first.getName());
        if (failed(entry))
          return failure();
        entries.push_back(*entry);
      }
      if (failed(Scheduler(entries, layout->slots).run()))
        return failure();
    }
    return success();
  }

  FailureOr<BatchLayout> chooseLayout(ModuleOp root) {
    if (size < 0 || root->hasAttr(kMicroBatchSizeAttr))
      return emitError(root.getLoc(),
                       "micro-batches are scheduled once, with a size of at least 0");
    const auto whole = BatchLayout::of(root);
    if (failed(whole))
      return failure();
    const int64_t rows =
        size == 0 ? whole->microBatchSize : std::min<int64_t>(size, whole->batchSize);
    const Attribute attribute = Builder(root).getI64IntegerAttr(rows);
    root->setAttr(kMicroBatchSizeAttr, attribute);
    for (const ModuleOp stage : dist::stagesOf(root))
      stage->setAttr(kMicroBatchSizeAttr, attribute);

    const auto layout = BatchLayout::of(root);
    if (layout->slots > kMaxSlots)
      return emitError(root.getLoc()) << "a replica would run " << layout->slots
                                      << " micro-batches in a step, and the limit is " << kMaxSlots
                                      << "; raise micro_batch_size";
    warnOfIdleReplicas(root, *layout);
    return layout;
  }
};

} // namespace
} // namespace dtc
