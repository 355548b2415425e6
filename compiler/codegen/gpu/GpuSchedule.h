#pragma once

#include "passes/analysis/KernelPlan.h"

namespace dtc::compiler {

/// How a GPU's threads share a kernel's domain.
///
/// A team of neighbouring threads does one task: some lines, or a stretch of a domain that has one
/// axis. The team moves along a line a chunk at a time. In each chunk its threads take turns to
/// hold a pack of neighbouring elements, so that a warp's accesses are wide and contiguous.
///
/// If the kernel reduces, all that sets the order of its additions depends on the domain alone.
struct GpuSchedule {
  explicit GpuSchedule(const KernelPlan &plan);

  /// It divides a line's length, so a pack lies wholly within the line or wholly beyond it.
  int64_t packSize = 1;
  /// For each thread and chunk.
  int64_t packs = 1;
  /// A power of two up to a warp, or whole warps.
  int64_t teamSize = 1;
  int64_t teamsPerBlock = 1;
  /// Units in a task.
  int64_t grain = 1;
  /// Whether a team meets only one chunk of a line, which then stays in registers for all stages.
  bool isResident = false;
  /// Blocks side by side, each with a chunk of the same lines.
  int64_t columnBlocks = 1;
  /// For a full micro-batch.
  int64_t blocks = 1;

  /// The finishing kernel's threads that share a column's records.
  int64_t finishSlices = 1;
  int64_t finishBlocks = 0;

  int64_t lanes() const { return packs * packSize; }
  /// From one of a thread's packs to its next.
  int64_t packStride() const { return teamSize * packSize; }
  int64_t chunkSize() const { return packs * packStride(); }
  int64_t threads() const { return teamsPerBlock * teamSize; }

private:
  void spreadOverLines(const KernelPlan &plan);
  void planFinish(const KernelPlan &plan, int64_t tasks);
};

} // namespace dtc::compiler
