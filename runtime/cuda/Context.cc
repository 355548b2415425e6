#include "runtime/cuda/Context.h"

#include "runtime/comm/Communicator.h"
#include "runtime/cuda/CudaDevice.h"

#include <array>
#include <cmath>
#include <format>
#include <ranges>

namespace dtc::runtime::gpu {
namespace {

/// A driver refuses the PTX of a later toolkit, even one of the same major version.
constexpr int kOldestDriver = CUDA_VERSION;
constexpr int kOldestArchitecture = 8;

std::string nameOf(CUdevice device) {
  std::array<char, 256> name = {};
  DTC_CUDA(cuDeviceGetName, name.data(), static_cast<int>(name.size()) - 1, device);
  return name.data();
}

std::string mebibytes(std::uint64_t bytes) {
  return std::format("{:.1f} MiB", std::ldexp(static_cast<double>(bytes), -20));
}

std::string releaseOf(int version) {
  return std::format("{}.{}", version / 1000, version % 1000 / 10);
}

void startDriver() {
  const CUresult started = DTC_FUNCTION(Driver, cuInit)(0);
  if (started == CUDA_ERROR_STUB_LIBRARY)
    throw NoGpu("cannot use CUDA: libcuda.so.1 is the toolkit's stub, and not the NVIDIA driver");
  if (started == CUDA_ERROR_NO_DEVICE)
    throw NoGpu("cannot use CUDA: the driver finds no GPU, or CUDA_VISIBLE_DEVICES hides them all");
  if (started != CUDA_SUCCESS)
    throw InputError("cannot use CUDA: the driver does not start: " + describe(started));

  int version = 0;
  DTC_CUDA(cuDriverGetVersion, &version);
  if (version < kOldestDriver)
    throw InputError(std::format("cannot use CUDA: the driver supports CUDA {}, and dtc needs {} "
                                 "or later, since it was built with that toolkit",
                                 releaseOf(version), releaseOf(kOldestDriver)));
}

} // namespace

CUdevice findGpu() {
  startDriver();
  int count = 0;
  DTC_CUDA(cuDeviceGetCount, &count);
  if (count == 0)
    throw NoGpu("cannot use CUDA: the driver finds no GPU");
  CUdevice device = 0;
  DTC_CUDA(cuDeviceGet, &device, localRank() % count);
  int major = 0;
  DTC_CUDA(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  if (major < kOldestArchitecture)
    throw InputError(std::format("cannot use CUDA: the {} has compute capability {}.x, and dtc "
                                 "needs 8.0 (Ampere) or later",
                                 nameOf(device), major));
  findSymbol(Library::Cublas, "cublasLtMatmul");
  return device;
}

Context::Context() {
  DTC_CUDA(cuDevicePrimaryCtxRetain, &handle, device);
  makeCurrent();
  atEnd([this] {
    for (const Address address : allocations)
      DTC_CUDA(cuMemFree, address);
    DTC_CUDA(cuDevicePrimaryCtxRelease, device);
  });
}

Context::~Context() {
  try {
    for (const auto &release : releases | std::views::reverse)
      release();
  } catch (const Error &) {
    // The context is ruined, and the rest would fail too.
    return;
  }
}

void Context::makeCurrent() const { DTC_CUDA(cuCtxSetCurrent, handle); }

std::string Context::name() const { return nameOf(device); }

CUuuid Context::identity() const {
  CUuuid uuid{};
  DTC_CUDA(cuDeviceGetUuid, &uuid, device);
  return uuid;
}

Address Context::allocate(std::uint64_t bytes, const char *purpose) {
  if (bytes == 0)
    return 0;
  CUdeviceptr address = 0;
  const CUresult result = DTC_FUNCTION(Driver, cuMemAlloc)(&address, bytes);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    std::size_t available = 0;
    std::size_t total = 0;
    DTC_CUDA(cuMemGetInfo, &available, &total);
    throw Error(std::format("out of GPU memory: cannot allocate {} for {}, with {} of {} free; try "
                            "a smaller train.micro_batch_size, recompute or sharding",
                            mebibytes(bytes), purpose, mebibytes(available), mebibytes(total)));
  }
  checkCuda(result, "cuMemAlloc");
  allocations.insert(address);
  return address;
}

std::byte *Context::allocatePinned(std::uint64_t bytes, const char *purpose) {
  if (bytes == 0)
    return nullptr;
  void *pointer = nullptr;
  const CUresult result =
      DTC_FUNCTION(Driver, cuMemHostAlloc)(&pointer, bytes, CU_MEMHOSTALLOC_DEVICEMAP);
  if (result == CUDA_ERROR_OUT_OF_MEMORY)
    throw Error(std::format("out of pinned host memory: cannot allocate {} for {}",
                            mebibytes(bytes), purpose));
  checkCuda(result, "cuMemHostAlloc");
  atEnd([pointer] { DTC_CUDA(cuMemFreeHost, pointer); });
  return static_cast<std::byte *>(pointer);
}

void Context::free(Address address) {
  if (allocations.erase(address) > 0)
    DTC_CUDA(cuMemFree, address);
}

} // namespace dtc::runtime::gpu
