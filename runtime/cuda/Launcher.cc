#include "runtime/cuda/Launcher.h"

#include "dtc/Error.h"

#include <format>

namespace dtc::runtime::gpu {
namespace {

constexpr unsigned kPlainSharedBytes = 48 << 10;

/// A launch copies as many bytes as the kernel takes, whatever it is given.
void checkParameter(CUfunction function, const Call &call) {
  std::size_t offset = 0;
  std::size_t bytes = 0;
  DTC_CUDA(cuFuncGetParamInfo, function, 0, &offset, &bytes);
  if (bytes != call.parameter.size())
    throw Error(std::format("the kernel {} takes {} bytes, and is given {}", call.kernel, bytes,
                            call.parameter.size()));
}

} // namespace

Launcher::Launcher(Context &context, Streams &streams, const format::CodeT *code)
    : context(context), streams(streams) {
  if (code != nullptr && !code->kernels.empty())
    modules.back().handle = load(code->ptx.c_str());
}

CUmodule Launcher::load(const char *ptx) {
  std::array<char, 2048> log = {};
  std::array options = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void *, 2> values = {log.data(), pointerTo(log.size() - 1)};
  CUmodule module = nullptr;
  const CUresult result = DTC_FUNCTION(Driver, cuModuleLoadDataEx)(&module, ptx, options.size(),
                                                                   options.data(), values.data());
  if (result != CUDA_SUCCESS)
    throw Error(std::format("the driver cannot load dtc's kernels: {}{}{}", describe(result),
                            log.front() == '\0' ? "" : ": ", log.data()));
  context.atEnd([module] { DTC_CUDA(cuModuleUnload, module); });
  return module;
}

CUfunction Launcher::functionOf(const Call &call) {
  Loaded &module = modules.at(static_cast<std::size_t>(call.module));
  if (const auto found = module.functions.find(call.kernel); found != module.functions.end())
    return found->second;

  streams.drain();
  if (module.handle == nullptr)
    module.handle = load(ptxOf(call.module));
  CUfunction function = nullptr;
  DTC_CUDA(cuModuleGetFunction, &function, module.handle, call.kernel.c_str());
  DTC_CUDA(cuFuncLoad, function);
  checkParameter(function, call);
  if (call.sharedBytes > kPlainSharedBytes)
    DTC_CUDA(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
             static_cast<int>(call.sharedBytes));
  return module.functions[call.kernel] = function;
}

void Launcher::prepare(const Calls &calls) {
  for (const Call &call : calls)
    functionOf(call);
}

void Launcher::launch(const Calls &calls, CUstream stream) {
  for (const Call &call : calls) {
    void *parameter = const_cast<std::byte *>(call.parameter.data());
    DTC_CUDA(cuLaunchKernel, functionOf(call), call.blocks, 1, 1, call.threads, 1, 1,
             call.sharedBytes, stream, &parameter, nullptr);
  }
}

} // namespace dtc::runtime::gpu
