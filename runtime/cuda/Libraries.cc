#include "runtime/cuda/Libraries.h"

#include "runtime/cuda/CudaDevice.h"

#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <format>

namespace dtc::runtime::gpu {
namespace {

struct Source {
  const char *title;
  const char *soname;
  /// Names a file to load in its place.
  const char *variable;
  const char *alternative;
};

constexpr std::array<Source, 3> kSources = {
    {{"the NVIDIA driver", "libcuda.so.1", "DTC_LIBCUDA", ""},
     {"cuBLASLt 13", "libcublasLt.so.13", "DTC_LIBCUBLASLT", ""},
     {"NCCL", "libnccl.so.2", "DTC_LIBNCCL", ". `--transport mpi` does without it"}}};

} // namespace

void *findSymbol(Library library, const char *name) {
  const Source &source = kSources.at(static_cast<std::size_t>(library));
  const char *chosen = std::getenv(source.variable);
  const bool isChosen = chosen != nullptr && *chosen != '\0';
  const char *path = isChosen ? chosen : source.soname;
  void *handle = ::dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    const std::string message =
        std::format("cannot use CUDA: {} was not found ({}). Install it, or set {} to its path{}",
                    source.title, ::dlerror(), source.variable, source.alternative);
    if (library == Library::Driver && !isChosen)
      throw NoGpu(message);
    throw InputError(message);
  }
  void *symbol = ::dlsym(handle, name);
  if (symbol == nullptr)
    throw InputError(std::format("cannot use CUDA: {} has no {}, so it is too old or is not {}",
                                 path, name, source.title));
  return symbol;
}

std::string describe(CUresult result) {
  // The stub of the driver leaves this null.
  const char *text = nullptr;
  DTC_FUNCTION(Driver, cuGetErrorString)(result, &text);
  return std::format("{} (CUDA error {})", text != nullptr ? text : "an unknown failure",
                     static_cast<int>(result));
}

void checkCuda(CUresult result, const char *function) {
  if (result == CUDA_SUCCESS)
    return;
  // These show up in whichever call comes after the kernel.
  const bool isKernelFault = result == CUDA_ERROR_ILLEGAL_ADDRESS ||
                             result == CUDA_ERROR_MISALIGNED_ADDRESS ||
                             result == CUDA_ERROR_LAUNCH_FAILED;
  throw Error(
      std::format("{} failed: {}", isKernelFault ? "a GPU kernel" : function, describe(result)));
}

} // namespace dtc::runtime::gpu
