// The parameters and launch shapes of the hand-written kernels, for the host and for nvcc. Strides
// count elements.
#pragma once

#include "runtime/cuda/kernels/Fault.h"
#include "runtime/format/Floats.h"
#include "runtime/format/GpuAbi.h"

#include <cstdint>

namespace dtc::runtime::gpu {

using Address = std::uint64_t;
using format::Precision;

inline constexpr int kWarp = format::kGpuWarpThreads;
/// For kernels that have no reason to want another number.
inline constexpr int kThreads = 256;

constexpr std::int64_t divideUp(std::int64_t count, int size) { return (count + size - 1) / size; }

//===------------------------------------------------------------------------------------------===//
// Products on CUDA cores
//===------------------------------------------------------------------------------------------===//

/// A block works on square tiles with this side.
inline constexpr int kTile = 32;
inline constexpr int kTileThreads = 64;

struct MatrixParameter {
  Address address;
  std::int64_t rowStride;
  std::int64_t columnStride;
};

inline constexpr int kMaxBatchLoops = 8;

struct MatmulParameter {
  struct Loop {
    std::int64_t count, aStride, bStride, cStride;
  };

  /// Of a and b, and of c and the addend.
  Precision precision, resultPrecision;
  int loopCount;
  std::int64_t m, n, k;
  MatrixParameter a, b, c;
  /// c itself, a bias with a row stride of 0, or nothing at address 0.
  MatrixParameter addend;
  Loop loops[kMaxBatchLoops];
};

//===------------------------------------------------------------------------------------------===//
// Attention
//===------------------------------------------------------------------------------------------===//

struct HeadsParameter {
  Address address;
  std::int64_t batchStride;
  std::int64_t positionStride;
  std::int64_t headStride;
};

struct AttentionParameter {
  Precision precision;
  bool causal, masked;
  int queries, keys, heads, groupSize, headSize;
  float scale;
  float dropout;
  /// 1 / (1 - dropout).
  float keptScale;
  /// Of the whole batch and the whole model, for dropout.
  std::int64_t firstSequence, allHeads;
  Address randomKey;
  Address logSumExp;
  /// Like logSumExp: the dot product of each output with its gradient. The kernel for the query's
  /// gradient leaves them for the one that follows it.
  Address deltas;
  HeadsParameter query, key, value, mask, output;
  HeadsParameter outputGradient, queryGradient, keyGradient, valueGradient;
};

/// On CUDA cores, a block makes this many tiles along the head size.
inline constexpr int kAttentionSpans = 2;

/// A flash kernel's block owns some positions, and walks over the others `step` at a time.
struct FlashShape {
  int owned;
  int step;
  /// How many matrices it holds for the positions that it owns.
  int resident;

  /// Each step brings two matrices and at most 16 more bytes a position, into one of two buffers.
  constexpr int sharedBytes(int headSize) const {
    return ((resident * owned + 4 * step) * (headSize + kPadding) * 2) + (2 * step * 16);
  }

  /// Puts the eight rows that an ldmatrix reads in different banks.
  static constexpr int kPadding = 8;
};

inline constexpr int kFlashThreads = 128;

/// These are the largest shapes whose accumulators fit in registers.
constexpr FlashShape flashForwardShape(int headSize) { return {headSize == 64 ? 128 : 64, 64, 1}; }
constexpr FlashShape flashBackwardShape(int headSize) { return {64, headSize == 64 ? 64 : 32, 2}; }

//===------------------------------------------------------------------------------------------===//
// Convolution and pooling
//===------------------------------------------------------------------------------------------===//

struct WindowAxisParameter {
  std::int64_t inputs, outputs, taps, stride, dilation, padding, endPadding;
};

/// A pooling has a group for each channel.
struct WindowParameter {
  Precision precision;
  bool isMax, countsPadding;
  int itemBytes;
  WindowAxisParameter z, y, x;
  /// `in` and `out` are the channels of one group.
  std::int64_t taps, groups, in, out;
  /// The weight's gradient deals the output's pixels out to parts.
  std::int64_t outputPixels, parts;
  /// `bias` may be 0.
  Address input, weight, output, bias;
  /// Each thread writes one item of the result.
  Address result;
  std::int64_t items;
};

//===------------------------------------------------------------------------------------------===//
// Indexing
//===------------------------------------------------------------------------------------------===//

/// The columns that one warp adds.
inline constexpr int kScatterColumns = 4 * kWarp;

struct ScatterParameter {
  std::int64_t count, width, rows, skippedIndex;
  /// A power of two. A row belongs to the owner that its low bits name.
  int owners;
  Address indices, updates, destination;
};

/// Top-k finds its threshold one byte at a time, with a thread for each value of that byte.
inline constexpr int kDigitBits = 8;
static_assert(kThreads == 1 << kDigitBits);
inline constexpr int kMaxTopKParts = 512;

struct TopKWorkspace {
  /// The threshold's leading digits, and how many of the values that start with them are wanted.
  std::uint32_t prefix;
  std::int64_t wanted;
  /// By part and digit.
  std::uint32_t counts[kMaxTopKParts][kThreads];
};

struct TopKParameter {
  std::int64_t count;
  /// A block takes one part.
  std::int64_t partLength;
  int parts;
  /// The lowest bit of the digit in question.
  int shift;
  Address values, k, mask, workspace;
};

//===------------------------------------------------------------------------------------------===//
// Moves
//===------------------------------------------------------------------------------------------===//

/// A block moves this many items.
inline constexpr int kMoveItems = 8 * kThreads;
inline constexpr int kMovesPerLaunch = 48;

struct MoveParameter {
  /// Lengths and strides count items: elements if they are converted, and else `itemBytes` bytes.
  struct Entry {
    Address to, from;
    std::int64_t length, innerCount, items;
    std::int64_t toStrides[2], fromStrides[2];
    unsigned firstBlock;
    int itemBytes;
  };

  Precision to, from;
  int count;
  Entry entries[kMovesPerLaunch];
};

struct TapeParameter {
  /// Of entry 0.
  MoveParameter::Entry move;
  bool toTape;
  std::int64_t entries;
  Address index, fault;
};

struct CombineParameter {
  bool isDouble;
  Precision precision;
  bool max;
  std::int64_t ranks, count;
  Address to, terms;
};

} // namespace dtc::runtime::gpu
