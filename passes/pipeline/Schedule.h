// Pipeline schedules as data, and the checker for any of them.
#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <optional>
#include <vector>

namespace dtc::pipeline {

/// On an entry point that runs parts of the model, until it is scheduled: the name of a Mode.
inline constexpr llvm::StringLiteral kScheduleAttr = "schedule";
/// On a part's fragment. They say which tasks run it.
inline constexpr llvm::StringLiteral kPhaseAttr = "phase";
inline constexpr llvm::StringLiteral kPartAttr = "part";

inline constexpr int64_t kMaxParts = 4096;

/// Backward includes the weight gradients, unless a schedule has a phase for them.
enum class Phase : uint8_t { Forward, Backward, WeightGradient };

llvm::StringRef nameOf(Phase phase);
std::optional<Phase> parsePhase(llvm::StringRef name);

/// One micro-batch's way through one part of the model.
struct Task {
  Phase phase = Phase::Forward;
  int64_t part = 0;
  int64_t slot = 0;
};

struct Schedule {
  int64_t parts = 1;
  int64_t slots = 1;
  Phase lastPhase = Phase::Backward;
  /// Each stage's tasks, in the order that it runs them.
  std::vector<std::vector<Task>> orders;
};

/// An interleaved schedule is 1F1B with more parts than stages.
enum class Mode : uint8_t { ForwardThenBackward, OneForwardOneBackward, ZeroBubble };

/// Takes the job file's names.
std::optional<Mode> parseMode(llvm::StringRef name);

/// `parts` is a multiple of `stages`.
Schedule makeSchedule(Mode mode, int64_t stages, int64_t parts, int64_t slots);

/// What is left of a schedule for evaluation.
Schedule forwardOnly(Schedule schedule);

struct TimedTask {
  Task task;
  int64_t begin = 0;
  int64_t end = 0;
};

/// Starts each task as soon as its stage is free and its inputs are made. Forward, input gradients
/// and weight gradients take one unit of time each. Fails unless each task is on its own stage,
/// just once, and all get to run.
llvm::Expected<std::vector<TimedTask>> play(const Schedule &schedule);

} // namespace dtc::pipeline
