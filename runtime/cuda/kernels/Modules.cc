#include "runtime/cuda/kernels/Kernels.h"

namespace dtc::runtime::gpu {

const char *ptxOf(Module module) {
  // In the order of Module.
  static constexpr std::array<const char *, static_cast<int>(Module::Generated)> kTexts = {
#include "runtime/cuda/kernels/Attention.ptx.inc"
      ,
#include "runtime/cuda/kernels/FlashForward.ptx.inc"
      ,
#include "runtime/cuda/kernels/FlashBackward.ptx.inc"
      ,
#include "runtime/cuda/kernels/Indexing.ptx.inc"
      ,
#include "runtime/cuda/kernels/Matmul.ptx.inc"
      ,
#include "runtime/cuda/kernels/Moves.ptx.inc"
      ,
#include "runtime/cuda/kernels/Windows.ptx.inc"
  };
  return kTexts.at(static_cast<std::size_t>(module));
}

} // namespace dtc::runtime::gpu
