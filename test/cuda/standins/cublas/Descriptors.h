// cuBLASLt's descriptors, with the attributes that are simulated.
#pragma once

#include "test/cuda/standins/core/Context.h"

#pragma GCC visibility push(default)
#include <cublasLt.h>
#pragma GCC visibility pop

#include <array>

namespace dtc::standin::cublas {

struct Layout {
  static constexpr std::string_view kName = "matrix layout";

  std::uint32_t type = 0;
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;
  std::int64_t leading = 0;
  std::int32_t order = CUBLASLT_ORDER_COL;
  std::int32_t batches = 1;
  std::int64_t stride = 0;

  std::uint64_t width() const { return type == CUDA_R_32F ? 4 : 2; }
  bool operator==(const Layout &) const = default;
};

struct Description {
  static constexpr std::string_view kName = "matmul descriptor";

  std::int32_t computeType = 0;
  std::int32_t scaleType = 0;
  std::int32_t pointerMode = CUBLASLT_POINTER_MODE_HOST;
  std::int32_t operationA = CUBLAS_OP_N;
  std::int32_t operationB = CUBLAS_OP_N;
  std::uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  Address bias = 0;
  std::int32_t biasType = -1;
  std::int64_t biasStride = 0;
  Address aux = 0;
  std::int64_t auxLeading = 0;
  std::int64_t auxStride = 0;
};

struct Preference {
  static constexpr std::string_view kName = "matmul preference";

  std::uint64_t workspaceBytes = 0;
  std::uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK;
  /// Of A, B, C and D.
  std::array<std::uint32_t, 4> alignments{256, 256, 256, 256};
};

} // namespace dtc::standin::cublas
