#pragma once

#include "runtime/cuda/kernels/Kernels.h"
#include "runtime/cuda/kernels/Parameters.h"
#include "runtime/format/Sizes.h"

#include <format>
#include <string_view>

namespace dtc::runtime::gpu {

struct Grid {
  std::int64_t blocks = 0;
  int threads = kThreads;
  int sharedBytes = 0;
};

/// Adds nothing for an empty grid.
template <typename Parameter>
void addCall(Calls &calls, Module module, std::string_view kernel, const Grid &grid,
             const Parameter &parameter) {
  static_assert(sizeof(Parameter) <= 4096);
  if (grid.blocks > format::kGpuMaxBlocks)
    throw InputError(std::format("a tensor is too large for the GPU: the kernel {} would need {} "
                                 "blocks, and the limit is 2^31 - 1",
                                 kernel, grid.blocks));
  if (grid.blocks == 0)
    return;
  const auto bytes = std::as_bytes(std::span(&parameter, 1));
  calls.push_back({.module = module,
                   .kernel = std::string(kernel),
                   .blocks = static_cast<unsigned>(grid.blocks),
                   .threads = static_cast<unsigned>(grid.threads),
                   .sharedBytes = static_cast<unsigned>(grid.sharedBytes),
                   .parameter = {bytes.begin(), bytes.end()}});
}

} // namespace dtc::runtime::gpu
