#pragma once

#include "test/cuda/standins/cublas/Descriptors.h"

namespace dtc::standin::cublas {

/// All that the heuristic is told: D = epilogue(alpha op(A) op(B) + beta C).
struct Problem {
  bool transposesA() const { return description.operationA == CUBLAS_OP_T; }
  bool transposesB() const { return description.operationB == CUBLAS_OP_T; }
  std::uint64_t depth() const { return transposesA() ? a.rows : a.columns; }

  bool has(cublasLtEpilogue_t part) const { return (description.epilogue & part) == part; }
  bool writesBias() const {
    return has(CUBLASLT_EPILOGUE_DGELU_BGRAD) || has(CUBLASLT_EPILOGUE_BGRADA) ||
           has(CUBLASLT_EPILOGUE_BGRADB);
  }
  bool usesBias() const { return has(CUBLASLT_EPILOGUE_BIAS) || writesBias(); }
  bool usesAux() const { return has(CUBLASLT_EPILOGUE_GELU_AUX) || has(CUBLASLT_EPILOGUE_DGELU); }

  /// One column.
  Layout biasLayout() const;
  Layout auxLayout() const;

  /// Aborts unless it keeps to what dtc may ask of cuBLASLt.
  void check() const;
  /// Of everything but the pointers.
  std::uint64_t hash() const;

  Description description;
  Layout a, b, c, d;
};

} // namespace dtc::standin::cublas
