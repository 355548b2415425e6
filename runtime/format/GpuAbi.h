// How the runtime calls generated GPU code.
//
// The launches of a sweep that share a function run as one grid. It has `Launch.threads` threads in
// a block, no dynamic shared memory, and the sum of their `Launch.blocks` blocks along x. Those
// with a finishing function then run that in the same way, on `Launch.finish_blocks` blocks of
// kGpuFinishThreads each. A table in device memory tells each block which launch it works for.
//
// Grids and tables are made for a full micro-batch, and so never change. Blocks beyond the slot's
// rows do nothing.
#pragma once

#include "runtime/format/KernelAbi.h"

#include <cstdint>

namespace dtc::format {

/// A generated kernel's one parameter, passed by value.
struct GpuParameter {
  /// The device address of one row for each launch: a GpuRow, and then the device address of each
  /// of `Launch.arguments`. Those keep their offsets' alignment, up to kGpuAccessBytes.
  std::uint64_t table = 0;
  std::int64_t launches = 0;
  Slot slot;
};

struct GpuRow {
  /// The sum of the blocks of the rows before it.
  std::int64_t firstBlock = 0;
  /// `Launch.units.count`. The kernel knows whether to multiply it by the rows.
  std::int64_t units = 0;
};

inline constexpr int kGpuFinishThreads = 256;
/// The widest load or store.
inline constexpr std::int64_t kGpuAccessBytes = 16;
inline constexpr int kGpuWarpThreads = 32;
inline constexpr int kGpuMaxThreads = 1024;
inline constexpr std::int64_t kGpuMaxBlocks = 0x7fffffff;

} // namespace dtc::format
