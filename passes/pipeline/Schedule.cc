#include "passes/pipeline/Schedule.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

#include <array>

namespace dtc::pipeline {
namespace {

constexpr std::array<llvm::StringLiteral, 3> kPhaseNames{"forward", "backward", "weight_gradient"};

/// Micro-batches go through a stage's parts in groups of one for each stage, which is as many as it
/// takes for the first of them to come round again. The last group is filled up with slots that do
/// not exist, since an order stays valid when whole micro-batches are left out.
std::vector<Task> orderOf(Mode mode, int64_t stage, int64_t stages, int64_t parts, int64_t slots) {
  const int64_t chunks = parts / stages;
  const int64_t count = llvm::divideCeilSigned(slots, stages) * parts;
  const int64_t warmUp = mode == Mode::ForwardThenBackward ? count - 1 : parts - 1 - stage;

  std::vector<Task> order;
  const auto add = [&](Phase phase, int64_t index) {
    const int64_t turn = index % parts / stages;
    const int64_t chunk = phase == Phase::Forward ? turn : chunks - 1 - turn;
    const int64_t slot = index / parts * stages + index % stages;
    if (index >= 0 && slot < slots)
      order.push_back({phase, chunk * stages + stage, slot});
  };
  for (const int64_t index : llvm::seq(-warmUp, count + stage)) {
    add(Phase::Forward, index + warmUp);
    add(Phase::Backward, index);
    // ZB-H1. No stage then holds more micro-batches than the first one does anyway.
    if (mode == Mode::ZeroBubble)
      add(Phase::WeightGradient, index - stage);
  }
  return order;
}

llvm::Error fault(size_t stage, llvm::StringRef what, const Task &task) {
  return llvm::createStringError(llvm::formatv("stage {} {} {} of part {} on slot {}", stage, what,
                                               nameOf(task.phase), task.part, task.slot));
}

/// One number for each task of a schedule.
class TaskTable {
public:
  explicit TaskTable(const Schedule &schedule)
      : parts(schedule.parts), slots(schedule.slots),
        numbers((static_cast<int64_t>(schedule.lastPhase) + 1) * parts * slots) {}

  int64_t &operator[](const Task &task) {
    return numbers[(static_cast<int64_t>(task.phase) * parts + task.part) * slots + task.slot];
  }

private:
  int64_t parts;
  int64_t slots;
  std::vector<int64_t> numbers;
};

llvm::Error checkComplete(const Schedule &schedule) {
  const int64_t stages = std::ssize(schedule.orders);
  TaskTable counts(schedule);
  for (const int64_t stage : llvm::seq(stages)) {
    for (const Task &task : schedule.orders[stage]) {
      if (task.phase > schedule.lastPhase || task.part < 0 || task.part >= schedule.parts ||
          task.part % stages != stage || task.slot < 0 || task.slot >= schedule.slots)
        return fault(stage, "cannot run", task);
      if (counts[task]++ > 0)
        return fault(stage, "repeats", task);
    }
  }
  for (const Phase phase : {Phase::Forward, Phase::Backward, Phase::WeightGradient})
    for (const int64_t part : llvm::seq(phase <= schedule.lastPhase ? schedule.parts : 0))
      for (const int64_t slot : llvm::seq(schedule.slots))
        if (const Task task{phase, part, slot}; counts[task] == 0)
          return fault(part % stages, "leaves out", task);
  return llvm::Error::success();
}

/// Every part waits for its neighbour, even one that sends it nothing, such as a part whose weights
/// are frozen. Else it would run ahead, and what it sends would pile up.
std::optional<Task> predecessorOf(const Task &task, int64_t parts) {
  if (task.phase == Phase::WeightGradient)
    return Task{Phase::Backward, task.part, task.slot};
  if (task.phase == Phase::Backward)
    return task.part + 1 < parts ? Task{Phase::Backward, task.part + 1, task.slot}
                                 : Task{Phase::Forward, task.part, task.slot};
  if (task.part == 0)
    return std::nullopt;
  return Task{Phase::Forward, task.part - 1, task.slot};
}

} // namespace

llvm::StringRef nameOf(Phase phase) { return kPhaseNames[static_cast<size_t>(phase)]; }

std::optional<Phase> parsePhase(llvm::StringRef name) {
  const auto *found = llvm::find(kPhaseNames, name);
  if (found == kPhaseNames.end())
    return std::nullopt;
  return static_cast<Phase>(found - kPhaseNames.begin());
}

std::optional<Mode> parseMode(llvm::StringRef name) {
  return llvm::StringSwitch<std::optional<Mode>>(name)
      .Case("FThenB", Mode::ForwardThenBackward)
      .Cases("1F1B", "interleaved", Mode::OneForwardOneBackward)
      .Case("zero_bubble", Mode::ZeroBubble)
      .Default(std::nullopt);
}

Schedule makeSchedule(Mode mode, int64_t stages, int64_t parts, int64_t slots) {
  Schedule schedule{.parts = parts,
                    .slots = slots,
                    .lastPhase =
                        mode == Mode::ZeroBubble ? Phase::WeightGradient : Phase::Backward};
  for (const int64_t stage : llvm::seq(stages))
    schedule.orders.push_back(orderOf(mode, stage, stages, parts, slots));
  return schedule;
}

Schedule forwardOnly(Schedule schedule) {
  schedule.lastPhase = Phase::Forward;
  for (std::vector<Task> &order : schedule.orders)
    std::erase_if(order, [](const Task &task) { return task.phase != Phase::Forward; });
  return schedule;
}

llvm::Expected<std::vector<TimedTask>> play(const Schedule &schedule) {
  if (llvm::Error error = checkComplete(schedule))
    return error;

  struct Progress {
    size_t next = 0;
    int64_t time = 0;
  };
  std::vector<Progress> stages(schedule.orders.size());
  // 0 until the task has run.
  TaskTable ends(schedule);
  std::vector<TimedTask> timeline;
  const auto advance = [&](Progress &stage, const Task &task) {
    const std::optional<Task> predecessor = predecessorOf(task, schedule.parts);
    if (predecessor && ends[*predecessor] == 0)
      return false;
    const int64_t begin = std::max(stage.time, predecessor ? ends[*predecessor] : 0);
    const bool isWholeBackward = task.phase == Phase::Backward && task.phase == schedule.lastPhase;
    stage.time = ends[task] = begin + (isWholeBackward ? 2 : 1);
    timeline.push_back({task, begin, stage.time});
    return true;
  };
  size_t played = 0;
  do {
    played = timeline.size();
    for (auto [stage, order] : llvm::zip_equal(stages, schedule.orders))
      while (stage.next < order.size() && advance(stage, order[stage.next]))
        ++stage.next;
  } while (timeline.size() > played);

  for (auto [index, stage, order] : llvm::enumerate(stages, schedule.orders))
    if (stage.next < order.size())
      return fault(index, "waits for ever to run", order[stage.next]);
  return timeline;
}

} // namespace dtc::pipeline
