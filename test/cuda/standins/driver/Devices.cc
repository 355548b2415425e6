// Start-up, devices and the primary context.
#include "test/cuda/standins/driver/Driver.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

using namespace dtc::standin;

namespace {

CUcontext primaryContext() { return reinterpret_cast<CUcontext>(&Context::get()); }

template <typename Body>
CUresult withDevice(const char *name, CUdevice device, Body body) {
  const Call call(name, Call::Needs::Nothing);
  require(call->owner != 0, "context", {"cuInit has not succeeded"});
  if (device < 0 || device >= call->settings.gpus)
    return CUDA_ERROR_INVALID_DEVICE;
  body(*call);
  return CUDA_SUCCESS;
}

int attributeOf(const Settings &settings, CUdevice_attribute attribute, CUdevice device) {
  const auto architecture = static_cast<int>(settings.architecture);
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
    return architecture / 10;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
    return architecture % 10;
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
    return architecture == 90 ? 132 : architecture == 80 ? 108 : 82;
  case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
    return architecture == 86 ? 1536 : 2048;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK:
    return kPlainSharedBytes;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
    return mostSharedBytes(settings);
  case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y:
    return 1024;
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z:
    return 64;
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:
    return INT32_MAX;
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z:
    return 65535;
  case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
    return 32;
  case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
  case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    return 1;
  case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
    return device;
  default:
    violate("not-simulated", {"device attribute ", static_cast<int>(attribute)});
  }
}

void requireNoLeaks(const Context &context) {
  std::string leaks;
  for (const auto &[kind, count] : context.handles.countByKind())
    leaks += join({"; ", kind, " (", count, ")"});
  for (const auto &[address, allocation] : context.memory.allocations())
    leaks += join({"; ", allocation.range.bytes, allocation.isOnHost() ? " pinned" : "", " bytes"});
  require(leaks.empty() || context.scheduler.halted(), "leak",
          {"not all was freed before the context", leaks});
}

/// A process that fails may leave everything as it is.
void checkExit(int status, void *) {
  const Context &context = Context::get();
  if (status == 0 && context.owner == getpid() && !context.scheduler.halted())
    require(context.retains == 0, "leak", {"it ends without releasing the primary context"});
}

struct ErrorText {
  CUresult error;
  const char *name;
  const char *description;
};

constexpr ErrorText kErrors[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS", "no error"},
    {CUDA_ERROR_INVALID_VALUE, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {CUDA_ERROR_OUT_OF_MEMORY, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {CUDA_ERROR_NO_DEVICE, "CUDA_ERROR_NO_DEVICE", "no CUDA-capable device is detected"},
    {CUDA_ERROR_INVALID_DEVICE, "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
    {CUDA_ERROR_INVALID_PTX, "CUDA_ERROR_INVALID_PTX", "a PTX JIT compilation failed"},
    {CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION",
     "the PTX is newer than the driver"},
    {CUDA_ERROR_NOT_FOUND, "CUDA_ERROR_NOT_FOUND", "named symbol not found"},
    {CUDA_ERROR_NOT_READY, "CUDA_ERROR_NOT_READY", "device not ready"},
    {CUDA_ERROR_ILLEGAL_ADDRESS, "CUDA_ERROR_ILLEGAL_ADDRESS",
     "an illegal memory access was encountered"},
};

CUresult lookUp(CUresult error, const char *ErrorText::*field, const char **text) {
  *text = nullptr;
  for (const ErrorText &entry : kErrors)
    if (entry.error == error)
      *text = entry.*field;
  return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

} // namespace

CUresult cuGetErrorName(CUresult error, const char **text) {
  return lookUp(error, &ErrorText::name, text);
}

CUresult cuGetErrorString(CUresult error, const char **text) {
  return lookUp(error, &ErrorText::description, text);
}

CUresult cuInit(unsigned flags) {
  const Call call(__func__, Call::Needs::Nothing);
  require(flags == 0, "arguments", {"the flags must be 0"});
  if (call->settings.gpus == 0)
    return CUDA_ERROR_NO_DEVICE;
  if (std::exchange(call->owner, getpid()) == 0)
    on_exit(checkExit, nullptr);
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
  *version = Context::get().settings.fault == Fault::OldDriver ? 11080 : CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  return withDevice(__func__, 0,
                    [&](Context &context) { *count = static_cast<int>(context.settings.gpus); });
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return withDevice(__func__, ordinal, [&](Context &) { *device = ordinal; });
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  return withDevice(__func__, device, [&](Context &context) {
    std::snprintf(name, size, "simulated sm_%d", static_cast<int>(context.settings.architecture));
  });
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
  return withDevice(__func__, device, [&](Context &) {
    *uuid = {};
    std::snprintf(uuid->bytes, sizeof uuid->bytes, "simulated %d", device);
  });
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
  return withDevice(__func__, device,
                    [&](Context &context) { *bytes = context.settings.memoryBytes; });
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  return withDevice(__func__, device, [&](Context &context) {
    *value = attributeOf(context.settings, attribute, device);
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *handle, CUdevice device) {
  return withDevice(__func__, device, [&](Context &context) {
    require(context.retains == 0 || context.device == device, "one-gpu",
            {"the process already uses GPU ", context.device});
    context.device = device;
    ++context.retains;
    *handle = primaryContext();
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return withDevice(__func__, device, [&](Context &context) {
    require(context.retains > 0 && context.device == device, "context", {"it was not retained"});
    if (--context.retains == 0)
      requireNoLeaks(context);
  });
}

CUresult cuCtxSetCurrent(CUcontext handle) {
  const Call call(__func__, Call::Needs::Nothing);
  require(!handle || (handle == primaryContext() && call->retains > 0), "handle",
          {"that is not a retained primary context"});
  Context::thread().hasContext = handle != nullptr;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *handle) {
  *handle = Context::thread().hasContext ? primaryContext() : nullptr;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
  return withContext(__func__, [&](Context &context) { *device = context.device; });
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest) {
  return withContext(__func__, [&](Context &) {
    if (least)
      *least = 0;
    if (greatest)
      *greatest = -5;
  });
}

CUresult cuCtxSynchronize() {
  return withContext(__func__, [&](Context &context) {
    context.synchronize(context.scheduler.everything());
    return statusOf(context);
  });
}
