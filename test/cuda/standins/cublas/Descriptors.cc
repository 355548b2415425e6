// Like the real ones, these need no GPU, and accept nonsense until it is used.
#include "test/cuda/standins/cublas/Descriptors.h"

#include <cstring>
#include <span>

using namespace dtc::standin;
using namespace dtc::standin::cublas;

namespace {

using Field = std::span<std::byte>;

template <typename T>
Field field(T &value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

Field fieldOf(Layout &layout, cublasLtMatrixLayoutAttribute_t attribute) {
  switch (attribute) {
  case CUBLASLT_MATRIX_LAYOUT_TYPE:
    return field(layout.type);
  case CUBLASLT_MATRIX_LAYOUT_ORDER:
    return field(layout.order);
  case CUBLASLT_MATRIX_LAYOUT_ROWS:
    return field(layout.rows);
  case CUBLASLT_MATRIX_LAYOUT_COLS:
    return field(layout.columns);
  case CUBLASLT_MATRIX_LAYOUT_LD:
    return field(layout.leading);
  case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT:
    return field(layout.batches);
  case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET:
    return field(layout.stride);
  default:
    return {};
  }
}

Field fieldOf(Description &description, cublasLtMatmulDescAttributes_t attribute) {
  switch (attribute) {
  case CUBLASLT_MATMUL_DESC_COMPUTE_TYPE:
    return field(description.computeType);
  case CUBLASLT_MATMUL_DESC_SCALE_TYPE:
    return field(description.scaleType);
  case CUBLASLT_MATMUL_DESC_POINTER_MODE:
    return field(description.pointerMode);
  case CUBLASLT_MATMUL_DESC_TRANSA:
    return field(description.operationA);
  case CUBLASLT_MATMUL_DESC_TRANSB:
    return field(description.operationB);
  case CUBLASLT_MATMUL_DESC_EPILOGUE:
    return field(description.epilogue);
  case CUBLASLT_MATMUL_DESC_BIAS_POINTER:
    return field(description.bias);
  case CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE:
    return field(description.biasType);
  case CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE:
    return field(description.biasStride);
  case CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER:
    return field(description.aux);
  case CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD:
    return field(description.auxLeading);
  case CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE:
    return field(description.auxStride);
  default:
    return {};
  }
}

Field fieldOf(Preference &preference, cublasLtMatmulPreferenceAttributes_t attribute) {
  if (attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)
    return field(preference.workspaceBytes);
  if (attribute == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK)
    return field(preference.reductions);
  const std::size_t matrix = attribute - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
  return matrix < preference.alignments.size() ? field(preference.alignments[matrix]) : Field();
}

template <typename Handle, typename T>
cublasStatus_t create(const char *name, Handle *handle, T descriptor) {
  Call(name, Call::Needs::Nothing)->handles.add(handle, std::make_shared<T>(descriptor));
  return CUBLAS_STATUS_SUCCESS;
}

template <typename T>
cublasStatus_t destroy(const char *name, const void *handle) {
  Call(name, Call::Needs::Nothing)->handles.remove<T>(handle);
  return CUBLAS_STATUS_SUCCESS;
}

template <typename T, typename Attribute>
cublasStatus_t set(const char *name, const void *handle, Attribute attribute, const void *value,
                   std::size_t bytes) {
  const Call call(name, Call::Needs::Nothing);
  const Field target = fieldOf(call->handles.get<T>(handle), attribute);
  require(!target.empty(), "not-simulated", {"attribute ", static_cast<int>(attribute)});
  require(
      target.size() == bytes, "arguments",
      {"attribute ", static_cast<int>(attribute), " has ", target.size(), " bytes, not ", bytes});
  std::memcpy(target.data(), value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

} // namespace

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *handle, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  return create(__func__, handle, Layout{type, rows, columns, leading});
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t handle) {
  return destroy<Layout>(__func__, handle);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t handle,
                                                cublasLtMatrixLayoutAttribute_t attribute,
                                                const void *value, size_t bytes) {
  return set<Layout>(__func__, handle, attribute, value, bytes);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *handle,
                                        cublasComputeType_t computeType, cudaDataType_t scaleType) {
  return create(__func__, handle,
                Description{static_cast<int>(computeType), static_cast<int>(scaleType)});
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t handle) {
  return destroy<Description>(__func__, handle);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void *value, size_t bytes) {
  return set<Description>(__func__, handle, attribute, value, bytes);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *handle) {
  return create(__func__, handle, Preference());
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t handle) {
  return destroy<Preference>(__func__, handle);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void *value, size_t bytes) {
  return set<Preference>(__func__, handle, attribute, value, bytes);
}
