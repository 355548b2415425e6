// Products on tensor cores, for flash attention. Each warp of a block owns some rows of every
// result, in slices of 16, and keeps them in registers.
#pragma once

#include "runtime/cuda/kernels/Head.cuh"

/// Defines a kernel for each type and head size, such as flashForwardBF16x64.
#define DTC_FLASH_KERNEL(name, type, T, size)                                                      \
  extern "C" __global__ void __launch_bounds__(kFlashThreads, 2)                                   \
      name##type##x##size(const AttentionParameter p) {                                            \
    name<T, size>(p);                                                                              \
  }
#define DTC_FLASH_KERNELS(name)                                                                    \
  DTC_FLASH_KERNEL(name, BF16, BFloat16, 64)                                                       \
  DTC_FLASH_KERNEL(name, BF16, BFloat16, 128)                                                      \
  DTC_FLASH_KERNEL(name, F16, Float16, 64)                                                         \
  DTC_FLASH_KERNEL(name, F16, Float16, 128)

namespace dtc::runtime::gpu {

inline constexpr int kSlice = 16;
/// Neighbouring lanes that share their rows.
inline constexpr int kQuad = 4;
/// Elements in 16 bytes.
inline constexpr int kPack = 8;
inline constexpr float kLog2E = 1.4426950408889634F;

template <int Count, typename Function>
DTC_DEVICE void unrolled(Function function) {
#pragma unroll
  for (int i = 0; i < Count; ++i)
    function(i);
}

DTC_DEVICE float fastExp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

extern __shared__ uint4 dynamicShared[];

template <typename Layout, int Bytes>
DTC_DEVICE Layout &sharedAs() {
  static_assert(sizeof(Layout) <= Bytes);
  return *reinterpret_cast<Layout *>(dynamicShared);
}

DTC_DEVICE uint32_t sharedAddress(const void *pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

/// Starts to copy from[index] to shared memory, or zeros if it does not exist.
template <int Bytes, typename T>
DTC_DEVICE void startCopy(T *to, const T *from, int64_t index, bool exists) {
  const Address source = __cvta_generic_to_global(from + (exists ? index : 0));
  if constexpr (Bytes == 16)
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(sharedAddress(to)),
                 "l"(source), "r"(exists ? Bytes : 0)
                 : "memory");
  else
    asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(sharedAddress(to)),
                 "l"(source), "r"(exists ? Bytes : 0), "n"(Bytes)
                 : "memory");
}

/// Waits for the whole block's copies, and for it to have done with the buffer that comes next.
DTC_DEVICE void finishCopies() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

/// One head's positions in global memory.
template <typename T>
struct Positions {
  T *values;
  int64_t stride;
  int count;
};

template <typename T>
DTC_DEVICE Positions<T> ofQueries(const Head &head, const HeadsParameter &heads) {
  return {at<T>(heads.address) + head.queryOffset(heads), heads.positionStride, head.p.queries};
}

template <typename T>
DTC_DEVICE Positions<T> ofKeys(const Head &head, const HeadsParameter &heads) {
  return {at<T>(heads.address) + head.keyOffset(heads), heads.positionStride, head.p.keys};
}

/// Some positions in shared memory.
template <typename T, int Rows, int Size>
struct alignas(16) Staged {
  static constexpr int kPacks = Size / kPack;

  /// Those past the end become zeros.
  DTC_DEVICE void startCopy(const Positions<T> &from, int first) {
    constexpr int kRowsAtOnce = kFlashThreads / kPacks;
    const int column = thread() % kPacks * kPack;
    unrolled<Rows / kRowsAtOnce>([&](int pass) {
      const int row = pass * kRowsAtOnce + thread() / kPacks;
      gpu::startCopy<16>(&values[row][column], from.values, (first + row) * from.stride + column,
                         first + row < from.count);
    });
  }

  /// The 16 x 16 elements from (row, column), as mma takes its first operand.
  DTC_DEVICE uint4 loadFirst(int row, int column) const {
    return loadQuarters<false>(row + lane() % 16, column + lane() / 16 * 8);
  }
  /// The same as two second operands, whose columns are these columns, or these rows.
  DTC_DEVICE uint4 loadSecond(int row, int column) const {
    return loadQuarters<true>(row + lane() % 16, column + lane() / 16 * 8);
  }
  DTC_DEVICE uint4 loadSecondTransposed(int row, int column) const {
    return loadQuarters<false>(row + lane() % 8 + lane() / 16 * 8, column + lane() / 8 % 2 * 8);
  }

  template <bool Transposed>
  DTC_DEVICE uint4 loadQuarters(int row, int column) const {
    uint4 r;
    const uint32_t address = sharedAddress(&values[row][column]);
    if constexpr (Transposed)
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(r.x), "=r"(r.y), "=r"(r.z), "=r"(r.w)
                   : "r"(address)
                   : "memory");
    else
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(r.x), "=r"(r.y), "=r"(r.z), "=r"(r.w)
                   : "r"(address)
                   : "memory");
    return r;
  }

  T values[Rows][Size + FlashShape::kPadding];
};

template <typename T>
DTC_DEVICE uint32_t packPair(float first, float second) {
  uint32_t pair;
  if constexpr (std::is_same_v<T, BFloat16>)
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  else
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
}

/// c[16, 8] += a[16, 16] b[16, 8]
template <typename T>
DTC_DEVICE void multiplyAdd(float (&c)[4], uint4 a, uint32_t b0, uint32_t b1) {
#define DTC_MMA(type)                                                                              \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "                      \
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                   \
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                                    \
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1))
  if constexpr (std::is_same_v<T, BFloat16>)
    DTC_MMA("bf16");
  else
    DTC_MMA("f16");
#undef DTC_MMA
}

/// A thread's part of a block's fp32 matrix [Rows, Columns]. It holds elements (i, j) for i below
/// kRows and j below kColumns, which lie at (row(i), column(j)).
template <int Rows, int Columns>
struct Accumulator {
  static constexpr int kWarpRows = Rows / (kFlashThreads / kWarp);
  static constexpr int kSlices = kWarpRows / kSlice;
  static constexpr int kRows = 2 * kSlices;
  static constexpr int kColumns = Columns / kQuad;

  static DTC_DEVICE int warpRow() { return warp() * kWarpRows; }
  static DTC_DEVICE int row(int i) { return warpRow() + i * 8 + lane() / kQuad; }
  static DTC_DEVICE int column(int j) { return j / 2 * 8 + lane() % kQuad * 2 + j % 2; }

  DTC_DEVICE float &operator()(int i, int j) { return values[i / 2][j / 2][i % 2 * 2 + j % 2]; }

  template <typename Function>
  static DTC_DEVICE void forEach(Function function) {
    unrolled<kRows>([&](int i) { unrolled<kColumns>([&](int j) { function(i, j); }); });
  }

  DTC_DEVICE void scaleRow(int i, float factor) {
    unrolled<kColumns>([&](int j) { (*this)(i, j) *= factor; });
  }

  /// Adds a b^T.
  template <typename T, int Depth>
  DTC_DEVICE void addProduct(const Staged<T, Rows, Depth> &a, const Staged<T, Columns, Depth> &b) {
    unrolled<Depth / kSlice>([&](int k) {
      add<T>([&](int slice) { return a.loadFirst(warpRow() + slice * kSlice, k * kSlice); },
             [&](int first) { return b.loadSecondTransposed(first, k * kSlice); });
    });
  }

  /// Adds a b. Two results side by side have the layout of a first operand, so `a` need not move.
  template <typename T, int Depth>
  DTC_DEVICE void addProduct(const Accumulator<Rows, Depth> &a,
                             const Staged<T, Depth, Columns> &b) {
    unrolled<Depth / kSlice>([&](int k) {
      const auto rounded = [&](int slice) {
        const float (&left)[4] = a.values[slice][2 * k];
        const float (&right)[4] = a.values[slice][2 * k + 1];
        return uint4{packPair<T>(left[0], left[1]), packPair<T>(left[2], left[3]),
                     packPair<T>(right[0], right[1]), packPair<T>(right[2], right[3])};
      };
      add<T>(rounded, [&](int first) { return b.loadSecond(k * kSlice, first); });
    });
  }

  /// Goes by way of the warp's own rows of `staging`, so that it writes whole lines.
  template <typename T>
  DTC_DEVICE void store(Staged<T, Rows, Columns> &staging, const Positions<T> &to, int first) {
    __syncwarp();
    forEach([&](int i, int j) {
      if (j % 2 == 0)
        *reinterpret_cast<uint32_t *>(&staging.values[row(i)][column(j)]) =
            packPair<T>((*this)(i, j), (*this)(i, j + 1));
    });
    __syncwarp();
    constexpr int kPacks = Columns / kPack;
    const int pack = lane() % kPacks;
    unrolled<kWarpRows * kPacks / kWarp>([&](int pass) {
      const int line = warpRow() + pass * (kWarp / kPacks) + lane() / kPacks;
      if (first + line < to.count)
        reinterpret_cast<uint4 *>(to.values + (first + line) * to.stride)[pack] =
            reinterpret_cast<const uint4 *>(staging.values[line])[pack];
    });
  }

  /// Adds the product over 16 steps of depth.
  template <typename T, typename First, typename Second>
  DTC_DEVICE void add(First firstOfSlice, Second secondFromColumn) {
    uint4 a[kSlices];
    unrolled<kSlices>([&](int slice) { a[slice] = firstOfSlice(slice); });
    unrolled<Columns / kSlice>([&](int n) {
      const uint4 b = secondFromColumn(n * kSlice);
      unrolled<kSlices>([&](int slice) {
        multiplyAdd<T>(values[slice][2 * n], a[slice], b.x, b.y);
        multiplyAdd<T>(values[slice][2 * n + 1], a[slice], b.z, b.w);
      });
    });
  }

  float values[kSlices][Columns / 8][4] = {};
};

/// Keys and values come in steps, each while the one before it is in use.
template <typename T, int Step, int Size>
struct KeySteps {
  struct Buffer {
    Staged<T, Step, Size> keys;
    Staged<T, Step, Size> values;
  };

  /// Calls `visit(buffer, firstKey)` for the keys before `end`.
  template <typename Visit>
  DTC_DEVICE void forEach(const Head &head, int end, Visit visit) {
    const Positions<T> keys = ofKeys<T>(head, head.p.key);
    const Positions<T> values = ofKeys<T>(head, head.p.value);
    const auto start = [&](int step) {
      buffers[step & 1].keys.startCopy(keys, step * Step);
      buffers[step & 1].values.startCopy(values, step * Step);
    };
    start(0);
#pragma unroll 1
    for (int step = 0; step * Step < end; ++step) {
      finishCopies();
      if ((step + 1) * Step < end)
        start(step + 1);
      visit(buffers[step & 1], step * Step);
    }
  }

  Buffer buffers[2];
};

/// The queries that a block owns. Under a causal mask the last have most to do, so they go first.
template <int Owned>
struct OwnedQueries {
  DTC_DEVICE explicit OwnedQueries(const AttentionParameter &p) : head{p} {
    Digits block{blockIdx.x};
    const auto tiles = static_cast<int>(divideUp(p.queries, Owned));
    first = (tiles - 1 - block.take(tiles)) * Owned;
    head.head = block.take(p.heads);
    head.sequence = static_cast<int>(block.rest);
  }

  Head head;
  int first;
};

} // namespace dtc::runtime::gpu
