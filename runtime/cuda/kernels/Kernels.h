// Turns commands into kernel launches. Nothing here calls CUDA: the device loads the modules, and
// makes the launches of each list in order, on one stream.
//
// No list depends on a value in device memory, so all of them can be captured in a graph. Which
// kernels a command uses does not depend on its slot, unless that has no rows.
#pragma once

#include "runtime/cuda/kernels/Fault.h"
#include "runtime/format/GpuAbi.h"
#include "runtime/format/Program_generated.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace dtc::runtime::gpu {

/// An address in the GPU's address space.
using Address = std::uint64_t;

/// What commands run on. All addresses are aligned to 64 bytes or more.
struct Memory {
  Address arena = 0;
  /// Offsets from `hostOffset` on lie in mapped host memory, which starts at `host`.
  std::uint64_t hostOffset = UINT64_MAX;
  Address host = 0;
  /// As large as any command's `workspaceBytes`. It holds nothing between commands.
  Address workspace = 0;
  /// Of a Fault. The device checks it whenever it has waited for the GPU.
  Address fault = 0;

  Address at(std::uint64_t offset) const {
    return offset < hostOffset ? arena + offset : host + (offset - hostOffset);
  }
};

enum class Module : std::uint8_t {
  Attention,
  FlashForward,
  FlashBackward,
  Indexing,
  Matmul,
  Moves,
  Windows,
  /// The stage's own `Code.ptx`.
  Generated
};

/// The NUL-terminated PTX, for sm_80, of any module but Generated.
const char *ptxOf(Module module);

/// One launch. Its grid and blocks lie along x, and are never empty.
struct Call {
  Module module = Module::Generated;
  std::string kernel;
  unsigned blocks = 0;
  unsigned threads = 0;
  /// Dynamic shared memory. It is the same for all calls of a kernel, and may be past the 48 KiB
  /// that need no cuFuncSetAttribute, but not past 99 KiB.
  unsigned sharedBytes = 0;
  /// Every kernel has one parameter, of at most 4 KiB.
  std::vector<std::byte> parameter;
};
using Calls = std::vector<Call>;

/// A sweep as a few grids (see GpuAbi.h). Make one for each sweep when the program is loaded.
class SweepCalls {
public:
  SweepCalls(const format::SweepT &sweep, const format::CodeT &code, const Memory &memory);

  /// To be copied into device memory once, and left there.
  std::span<const std::uint64_t> table() const { return words; }
  /// `table` is where that copy lies, aligned to 8 bytes.
  Calls callsFor(const format::Slot &slot, Address table) const;

private:
  /// The launches that share a kernel.
  struct Group {
    std::string kernel;
    int threads = 0;
    std::int64_t blocks = 0;
    std::int64_t launches = 0;
    std::size_t firstWord = 0;
  };

  std::vector<Group> groups;
  std::vector<std::uint64_t> words;
};

/// Takes any product, on CUDA cores. It is for those that cuBLASLt refuses.
Calls callsFor(const format::MatmulT &matmul, const format::Slot &slot, const Memory &memory,
               std::optional<format::ElementType> resultType = std::nullopt);
/// These use tensor cores for 16-bit heads of size 64 or 128 that are aligned to 16 bytes.
Calls callsFor(const format::AttentionT &attention, const format::Slot &slot, const Memory &memory);
Calls callsFor(const format::AttentionGradientT &gradient, const format::Slot &slot,
               const Memory &memory);
/// Takes any convolution, with a thread for each result. It is for those with narrow groups.
Calls callsFor(const format::ConvolutionT &convolution, const format::Slot &slot,
               const Memory &memory);
/// Copies so many rows of the input into the matrix of their windows (see Windows.h).
Calls unfoldCalls(const format::ConvolutionT &convolution, std::int64_t rows, Address windows,
                  const Memory &memory);
/// Sums such a matrix of fp32 gradients into the input's.
Calls foldCalls(const format::ConvolutionT &convolution, std::int64_t rows, Address windows,
                const Memory &memory);
Calls callsFor(const format::PoolT &pool, const format::Slot &slot, const Memory &memory);
Calls callsFor(const format::ScatterAddT &scatter, const format::Slot &slot, const Memory &memory);
Calls callsFor(const format::TopKT &topK, const format::Slot &slot, const Memory &memory);
Calls callsFor(const format::TapeCopyT &copy, const format::Slot &slot, const Memory &memory);

/// The other commands need none.
std::uint64_t workspaceBytes(const format::AttentionGradientT &gradient, const format::Slot &slot);
std::uint64_t workspaceBytes(const format::TopKT &topK, const format::Slot &slot);

//===------------------------------------------------------------------------------------------===//
// For communication
//===------------------------------------------------------------------------------------------===//

/// Copies runs of `length` contiguous elements, in two nested loops. Strides count elements.
struct Move {
  struct Loop {
    std::int64_t count = 1;
    std::int64_t toStride = 0;
    std::int64_t fromStride = 0;
  };

  Address to = 0;
  Address from = 0;
  std::int64_t length = 0;
  std::array<Loop, 2> loops;
};

/// Makes moves that do not overlap, dozens in each launch. The types are equal, or both among F32,
/// BF16 and F16. Narrowing rounds to nearest even.
Calls callsFor(std::span<const Move> moves, format::ElementType to, format::ElementType from);

/// Reduces contiguous terms [ranks, count] to [count] as format::AllReduce says: in rank order, and
/// with a maximum that keeps NaN. `to` may be one of the terms.
struct Combine {
  format::ElementType type = format::ElementType::F32;
  bool max = false;
  Address to = 0;
  Address terms = 0;
  std::int64_t ranks = 0;
  std::int64_t count = 0;
};

Calls callsFor(const Combine &combine);

} // namespace dtc::runtime::gpu
