#include "test/cuda/standins/driver/Driver.h"

#include <cinttypes>
#include <cstdio>

using namespace dtc::standin;
using Kind = Allocation::Kind;

namespace {

/// Applies the lines of the fences file that name this GPU's next allocation.
void placeFences(Context &context, Range allocation) {
  static int allocations = 0;
  const int number = allocations++;
  const std::string &path = context.settings.fencesFile;
  if (path.empty())
    return;
  std::FILE *file = std::fopen(path.c_str(), "r");
  require(file != nullptr, "settings", {"cannot read ", path});
  int gpu = 0;
  int named = 0;
  Range gap;
  while (std::fscanf(file, "%d %d %" SCNu64 " %" SCNu64 " ", &gpu, &named, &gap.begin,
                     &gap.bytes) == 4) {
    if (gpu != context.device || named != number)
      continue;
    gap.begin += allocation.begin;
    require(allocation.contains(gap), "settings", {"a fence lies outside allocation ", number});
    context.memory.fences.add(gap);
  }
  require(std::feof(file), "settings", {path, " has a line that is not four numbers"});
  std::fclose(file);
}

CUresult freeMemory(const char *name, Kind kind, Address address) {
  return withContext(name, [&](Context &context) {
    drainBeforeFreeing(context);
    context.memory.free(kind, address);
    return statusOf(context);
  });
}

} // namespace

CUresult cuMemGetInfo(size_t *available, size_t *total) {
  return withContext(__func__, [&](Context &context) {
    *total = context.settings.memoryBytes;
    *available = *total - std::min(*total, context.memory.deviceBytes());
  });
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  return withContext(__func__, [&](Context &context) {
    context.requireMayBlock();
    require(bytes > 0, "arguments", {"an allocation cannot be empty"});
    const std::uint64_t total = context.settings.memoryBytes;
    if (context.strikes(Fault::OutOfMemory) || bytes > total ||
        context.memory.deviceBytes() > total - bytes)
      return CUDA_ERROR_OUT_OF_MEMORY;
    *address = context.memory.allocate(Kind::Device, bytes);
    placeFences(context, {*address, bytes});
    return CUDA_SUCCESS;
  });
}

CUresult cuMemFree(CUdeviceptr address) { return freeMemory(__func__, Kind::Device, address); }

CUresult cuMemHostAlloc(void **pointer, size_t bytes, unsigned flags) {
  return withContext(__func__, [&](Context &context) {
    context.requireMayBlock();
    require(bytes > 0, "arguments", {"an allocation cannot be empty"});
    if (context.strikes(Fault::OutOfMemory))
      return CUDA_ERROR_OUT_OF_MEMORY;
    *pointer = std::bit_cast<void *>(
        context.memory.allocate(Kind::Pinned, bytes, flags & CU_MEMHOSTALLOC_DEVICEMAP));
    return CUDA_SUCCESS;
  });
}

CUresult cuMemFreeHost(void *pointer) {
  return freeMemory(__func__, Kind::Pinned, addressOf(pointer));
}

CUresult cuMemHostRegister(void *pointer, size_t bytes, unsigned flags) {
  return withContext(__func__, [&](Context &context) {
    context.requireMayBlock();
    require(pointer && bytes > 0, "arguments", {"the range is empty"});
    context.memory.adopt({addressOf(pointer), bytes}, flags & CU_MEMHOSTREGISTER_DEVICEMAP);
  });
}

CUresult cuMemHostUnregister(void *pointer) {
  return freeMemory(__func__, Kind::Registered, addressOf(pointer));
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *pointer, unsigned flags) {
  return withContext(__func__, [&](Context &context) {
    const Allocation *allocation = context.memory.find({addressOf(pointer), 1});
    require(flags == 0 && allocation && allocation->isOnHost() && allocation->isMapped, "arguments",
            {"this takes mapped pinned memory, and no flags"});
    *address = addressOf(pointer);
  });
}
