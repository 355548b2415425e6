// The least that it takes to launch kernels: an arena, one stream, and a wait after everything.
#pragma once

#include "dtc/Error.h"
#include "runtime/cuda/kernels/Kernels.h"

#include <cuda.h>

#include <cstring>
#include <map>

namespace dtc::test {

namespace gpu = runtime::gpu;

class Gpu {
public:
  explicit Gpu(std::size_t arenaBytes) {
    CUcontext context = nullptr;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    memory.arena = allocate(arenaBytes);
    memory.workspace = allocate(kWorkspaceBytes);
    memory.fault = allocate(sizeof(gpu::Fault));
    const gpu::Fault none;
    upload(memory.fault, std::as_bytes(std::span(&none, 1)));
  }
  Gpu(const Gpu &) = delete;

  ~Gpu() {
    for (const auto &[name, module] : modules)
      cuModuleUnload(module);
    for (const CUdeviceptr address : allocations)
      cuMemFree(address);
    cuStreamDestroy(stream);
    cuDevicePrimaryCtxRelease(0);
  }

  gpu::Address allocate(std::size_t bytes) {
    check(cuMemAlloc(&allocations.emplace_back(), bytes));
    return allocations.back();
  }

  void upload(gpu::Address to, std::span<const std::byte> bytes) {
    const Pinned pinned = pin(bytes.size());
    std::memcpy(pinned.get(), bytes.data(), bytes.size());
    check(cuMemcpyHtoDAsync(to, pinned.get(), bytes.size(), stream));
    check(cuStreamSynchronize(stream));
  }

  void download(gpu::Address from, std::span<std::byte> bytes) {
    const Pinned pinned = pin(bytes.size());
    check(cuMemcpyDtoHAsync(pinned.get(), from, bytes.size(), stream));
    check(cuStreamSynchronize(stream));
    std::memcpy(bytes.data(), pinned.get(), bytes.size());
  }

  void load(gpu::Module module, const char *ptx) {
    check(cuModuleLoadDataEx(&modules[module], ptx, 0, nullptr, nullptr));
  }

  void launch(gpu::Calls calls) {
    for (gpu::Call &call : calls) {
      if (!modules.contains(call.module))
        load(call.module, gpu::ptxOf(call.module));
      CUfunction function = nullptr;
      check(cuModuleGetFunction(&function, modules[call.module], call.kernel.c_str()));
      std::size_t offset = 0;
      std::size_t size = 0;
      check(cuFuncGetParamInfo(function, 0, &offset, &size));
      if (size != call.parameter.size())
        throw Error(call.kernel + " takes a parameter of another size");
      check(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                               static_cast<int>(call.sharedBytes)));
      void *parameter = call.parameter.data();
      check(cuLaunchKernel(function, call.blocks, 1, 1, call.threads, 1, 1, call.sharedBytes,
                           stream, &parameter, nullptr));
    }
    gpu::Fault fault;
    download(memory.fault, std::as_writable_bytes(std::span(&fault, 1)));
    fault.check();
  }

  static constexpr std::size_t kWorkspaceBytes = 1 << 20;
  gpu::Memory memory;

private:
  using Pinned = std::unique_ptr<void, decltype(&cuMemFreeHost)>;

  static void check(CUresult result) {
    if (result != CUDA_SUCCESS)
      throw Error("CUDA error " + std::to_string(result));
  }

  static Pinned pin(std::size_t bytes) {
    void *pointer = nullptr;
    check(cuMemHostAlloc(&pointer, bytes, 0));
    return {pointer, cuMemFreeHost};
  }

  CUstream stream = nullptr;
  std::vector<CUdeviceptr> allocations;
  std::map<gpu::Module, CUmodule> modules;
};

} // namespace dtc::test
