#include "compiler/codegen/gpu/GpuSchedule.h"

#include "runtime/format/GpuAbi.h"

#include <bit>
#include <numeric>

using namespace mlir;
using namespace dtc::train;
using llvm::divideCeilSigned;

namespace dtc::compiler {

constexpr int64_t kWarp = format::kGpuWarpThreads;
constexpr int64_t kBlockThreads = 256;
/// Small teams share a block, up to this size. Larger blocks would leave more registers unused.
constexpr int64_t kMinBlockThreads = 128;
/// Leaves each thread 128 registers.
constexpr int64_t kMaxTeamSize = 512;
/// The elements that a thread works on at once: enough loads in flight to keep the memory busy.
constexpr int64_t kLanesPerThread = 8;

static int64_t roundUp(int64_t count, int64_t size) { return divideCeilSigned(count, size) * size; }
static int64_t powerOfTwoFrom(int64_t count) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count)));
}

static bool reducesAlongLines(const KernelPlan &plan) {
  return llvm::any_of(plan.stages, [](ArrayRef<ReduceOp> reduces) { return !reduces.empty(); });
}

/// Enough for the narrowest type to fill the widest access.
static int64_t widestPack(const KernelPlan &plan) {
  if (reducesAlongLines(plan))
    return kLanesPerThread;
  exec::KernelOp kernel = plan.kernel;
  int64_t pack = 1;
  const auto types = llvm::concat<const Type>(kernel.getArgumentTypes(), kernel.getResultTypes());
  for (auto [type, strides] : llvm::zip(types, plan.strides))
    if (!strides.empty() && strides.back() == 1)
      pack = std::max(pack,
                      format::kGpuAccessBytes / byteWidth(cast<ShapedType>(type).getElementType()));
  return std::min(pack, kLanesPerThread);
}

GpuSchedule::GpuSchedule(const KernelPlan &plan) {
  if (plan.sizes.empty())
    return;
  packSize = std::gcd(plan.sizes.back(), widestPack(plan));
  packs = kLanesPerThread / packSize;
  if (plan.hasLines()) {
    spreadOverLines(plan);
  } else {
    teamSize = kBlockThreads;
    grain = 2 * chunkSize();
  }
  if (!plan.partials.empty())
    grain = plan.grain;

  const int64_t tasks = divideCeilSigned(plan.mostUnits(), grain);
  const int64_t teamsPerWarp = divideCeilSigned(kWarp, teamSize);
  teamsPerBlock =
      std::max(std::min(kMinBlockThreads / teamSize, roundUp(tasks, teamsPerWarp)), teamsPerWarp);
  blocks = divideCeilSigned(tasks, teamsPerBlock) * columnBlocks;
  planFinish(plan, tasks);
}

void GpuSchedule::spreadOverLines(const KernelPlan &plan) {
  const int64_t length = plan.sizes.back();
  const int64_t count = length / packSize;
  exec::KernelOp kernel = plan.kernel;
  // A result for the whole line may overwrite an argument that another block has yet to read.
  const bool needsOneTeam =
      reducesAlongLines(plan) ||
      llvm::any_of(kernel.getYieldedValues(), [&](Value result) { return plan.isPerLine(result); });
  if (!needsOneTeam)
    columnBlocks = divideCeilSigned(count, kBlockThreads * packs);
  else if (count > kMaxTeamSize * packs)
    packs *= 2;

  const int64_t share = divideCeilSigned(count, columnBlocks);
  teamSize = share <= kWarp
                 ? powerOfTwoFrom(share)
                 : std::min(roundUp(divideCeilSigned(share, packs), kWarp), kMaxTeamSize);
  packs = std::min(packs, divideCeilSigned(share, teamSize));
  if (!needsOneTeam)
    columnBlocks = divideCeilSigned(length, chunkSize());
  isResident = columnBlocks * chunkSize() >= length;
}

void GpuSchedule::planFinish(const KernelPlan &plan, int64_t tasks) {
  constexpr int64_t kRecordsPerThread = 8;
  // A block still reads 32 bytes of each record.
  constexpr int64_t kMaxSlices = format::kGpuFinishThreads / 8;
  if (llvm::none_of(plan.partials, std::mem_fn(&KernelPlan::Partial::isAcrossLines))) {
    finishBlocks = plan.partials.empty() ? 0 : 1;
    return;
  }
  finishSlices = std::min(powerOfTwoFrom(divideCeilSigned(tasks, kRecordsPerThread)), kMaxSlices);
  finishBlocks = divideCeilSigned(plan.sizes.back(), format::kGpuFinishThreads / finishSlices);
}

} // namespace dtc::compiler
