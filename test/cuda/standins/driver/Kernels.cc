// Modules, functions and launches.
#include "test/cuda/standins/driver/Driver.h"
#include "test/cuda/standins/ptx/Launch.h"
#include "test/cuda/standins/ptx/Parser.h"

#include <cstdio>
#include <cstring>

using namespace dtc::standin;

namespace {

struct LoadedModule {
  static constexpr std::string_view kName = "module";

  std::shared_ptr<const ptx::Module> code;
  std::map<std::string, CUfunction> functions;
};

struct Function {
  static constexpr std::string_view kName = "function";

  std::shared_ptr<const ptx::Kernel> kernel;
  std::uint64_t mostDynamicBytes = 0;
};

void writeLog(const std::string &message, unsigned count, const CUjit_option *options,
              void **values) {
  char *buffer = nullptr;
  for (unsigned i = 0; i < count; ++i)
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER)
      buffer = static_cast<char *>(values[i]);
  for (unsigned i = 0; i < count; ++i)
    if (buffer && options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
      std::snprintf(buffer, static_cast<unsigned>(addressOf(values[i])), "%s", message.c_str());
  if (!buffer)
    say({message});
}

void checkLimits(const Function &function, const ptx::Launch &launch) {
  const ptx::Kernel &kernel = *function.kernel;
  const auto check = [&](const char *what, std::uint64_t size, std::uint64_t most) {
    require(size >= 1 && size <= most, "launch-limits",
            {kernel.name, " has ", what, " of ", size, ", outside 1 to ", most});
  };
  check("a grid x", launch.grid[0], INT32_MAX);
  check("a grid y", launch.grid[1], 65535);
  check("a grid z", launch.grid[2], 65535);
  check("a block x", launch.block[0], 1024);
  check("a block y", launch.block[1], 1024);
  check("a block z", launch.block[2], 64);
  check("a block", ptx::volume(launch.block), kernel.mostThreads);
  require(!kernel.requiredBlock || kernel.requiredBlock == launch.block, "launch-limits",
          {kernel.name, " was compiled for another shape of block"});
  require(launch.dynamicBytes <= function.mostDynamicBytes, "launch-limits",
          {kernel.name, " asks for ", launch.dynamicBytes,
           " bytes of dynamic shared memory, and its attribute allows ",
           function.mostDynamicBytes});
}

} // namespace

CUresult cuModuleLoadDataEx(CUmodule *handle, const void *image, unsigned count,
                            CUjit_option *options, void **values) {
  return withContext(__func__, [&](Context &context) {
    context.requireMayBlock();
    // CUDA 13.x brings PTX 9.x.
    constexpr int kNewestPtx = 90 + (CUDA_VERSION % 1000 / 10);
    const ptx::Driver driver{.version =
                                 context.settings.fault == Fault::OldDriver ? 78 : kNewestPtx,
                             .architecture = static_cast<int>(context.settings.architecture)};
    try {
      auto loaded = std::make_shared<LoadedModule>();
      loaded->code = ptx::parse(static_cast<const char *>(image), driver, context.memory);
      context.handles.add(handle, loaded);
      return CUDA_SUCCESS;
    } catch (const ptx::LoadError &error) {
      writeLog(error.message, count, options, values);
      return error.isTooNew ? CUDA_ERROR_UNSUPPORTED_PTX_VERSION : CUDA_ERROR_INVALID_PTX;
    }
  });
}

CUresult cuModuleLoadData(CUmodule *handle, const void *image) {
  return cuModuleLoadDataEx(handle, image, 0, nullptr, nullptr);
}

CUresult cuModuleUnload(CUmodule handle) {
  return withContext(__func__, [&](Context &context) {
    drainBeforeFreeing(context);
    const auto &loaded = context.handles.get<LoadedModule>(handle);
    for (const auto &[name, function] : loaded.functions)
      context.handles.remove<Function>(function);
    for (const Address table : loaded.code->globals)
      context.memory.free(Allocation::Kind::Device, table);
    context.handles.remove<LoadedModule>(handle);
    return statusOf(context);
  });
}

CUresult cuModuleGetFunction(CUfunction *handle, CUmodule moduleHandle, const char *name) {
  return withContext(__func__, [&](Context &context) {
    auto &loaded = context.handles.get<LoadedModule>(moduleHandle);
    const auto found = loaded.code->kernels.find(name);
    if (found == loaded.code->kernels.end())
      return CUDA_ERROR_NOT_FOUND;
    CUfunction &function = loaded.functions[name];
    if (!function) {
      context.requireMayBlock();
      context.handles.add(
          &function, std::make_shared<Function>(
                         Function{found->second, kPlainSharedBytes - found->second->sharedBytes}));
    }
    *handle = function;
    return CUDA_SUCCESS;
  });
}

CUresult cuFuncLoad(CUfunction handle) {
  return withContext(__func__, [&](Context &context) { context.handles.get<Function>(handle); });
}

CUresult cuFuncGetParamInfo(CUfunction handle, size_t index, size_t *offset, size_t *bytes) {
  return withContext(__func__, [&](Context &context) {
    const std::vector<Range> &parameters = context.handles.get<Function>(handle).kernel->parameters;
    if (index >= parameters.size())
      return CUDA_ERROR_INVALID_VALUE;
    *offset = parameters[index].begin;
    if (bytes)
      *bytes = parameters[index].bytes;
    return CUDA_SUCCESS;
  });
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction handle) {
  return withContext(__func__, [&](Context &context) {
    const auto &function = context.handles.get<Function>(handle);
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)
      *value = static_cast<int>(function.kernel->mostThreads);
    else if (attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)
      *value = static_cast<int>(function.kernel->sharedBytes);
    else if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
      *value = static_cast<int>(function.mostDynamicBytes);
    else
      violate("not-simulated", {"function attribute ", static_cast<int>(attribute)});
  });
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  return withContext(__func__, [&](Context &context) {
    auto &function = context.handles.get<Function>(handle);
    if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)
      return CUDA_SUCCESS;
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, "not-simulated",
            {"function attribute ", static_cast<int>(attribute)});
    if (value < 0 ||
        value > mostSharedBytes(context.settings) - static_cast<int>(function.kernel->sharedBytes))
      return CUDA_ERROR_INVALID_VALUE;
    function.mostDynamicBytes = value;
    return CUDA_SUCCESS;
  });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned gridX, unsigned gridY, unsigned gridZ,
                        unsigned blockX, unsigned blockY, unsigned blockZ, unsigned dynamicBytes,
                        CUstream stream, void **arguments, void **extra) {
  return withContext(__func__, [&](Context &context) {
    const auto &function = context.handles.get<Function>(handle);
    const std::vector<Range> &parameters = function.kernel->parameters;
    require(!extra, "not-simulated", {"arguments in `extra`"});
    require(arguments || parameters.empty(), "arguments", {"the kernel has parameters"});
    ptx::Launch launch{.kernel = function.kernel,
                       .grid = {gridX, gridY, gridZ},
                       .block = {blockX, blockY, blockZ},
                       .dynamicBytes = dynamicBytes,
                       .seed = static_cast<std::uint64_t>(context.settings.seed),
                       .refusesRacyReads = context.settings.refusesRacyReads};
    checkLimits(function, launch);
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      launch.arguments.resize(parameters[i].end());
      std::memcpy(&launch.arguments[parameters[i].begin], arguments[i], parameters[i].bytes);
    }

    const auto run = [launch, handle, &context](Footprint &footprint) {
      // A graph may outlive the module.
      context.handles.get<Function>(handle);
      if (context.strikes(Fault::KernelFault))
        context.scheduler.halt();
      else
        ptx::run(launch, context.memory, footprint);
      return true;
    };
    context.submit(stream, {Operation::Kind::Compute, "kernel " + function.kernel->name, run});
  });
}
