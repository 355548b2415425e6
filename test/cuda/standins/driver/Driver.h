// What libcuda's calls have in common. They are defined under cuda.h's names, so its macros give
// each the symbol that a program built against it asks for.
#pragma once

#include "test/cuda/standins/core/Context.h"

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

namespace dtc::standin {

/// Runs `body` on the current context, unless a kernel has ruined that.
template <typename Body>
CUresult withContext(const char *name, Body body) {
  const Call call(name);
  if (call->scheduler.halted())
    return CUDA_ERROR_ILLEGAL_ADDRESS;
  if constexpr (std::is_void_v<decltype(body(*call))>) {
    body(*call);
    return CUDA_SUCCESS;
  } else {
    return body(*call);
  }
}

/// The result of a call that may have run kernels.
inline CUresult statusOf(const Context &context, bool isReady = true) {
  if (context.scheduler.halted())
    return CUDA_ERROR_ILLEGAL_ADDRESS;
  return isReady ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

/// Freeing waits for the whole device.
inline void drainBeforeFreeing(Context &context) {
  context.requireMayBlock();
  context.synchronize(context.scheduler.everything());
}

inline constexpr int kPlainSharedBytes = 48 << 10;

inline int mostSharedBytes(const Settings &settings) {
  return (settings.architecture == 90 ? 227 : settings.architecture == 80 ? 163 : 99) << 10;
}

} // namespace dtc::standin
