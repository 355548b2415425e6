#include "test/cuda/standins/cublas/Problem.h"

namespace dtc::standin::cublas {
namespace {

template <typename T>
bool isOneOf(T value, std::initializer_list<int> choices) {
  return std::find(choices.begin(), choices.end(), static_cast<int>(value)) != choices.end();
}

void checkLayout(const char *name, const Layout &layout, const Layout &result) {
  require(layout.order == CUBLASLT_ORDER_COL, "matmul-layout", {name, " is not in column order"});
  require(isOneOf(layout.type, {CUDA_R_32F, CUDA_R_16F, CUDA_R_16BF}), "matmul-type",
          {name, " is not fp32, fp16 or bf16"});
  require(layout.rows > 0 && layout.columns > 0 && layout.batches > 0, "matmul-shape",
          {name, " is empty"});
  require(std::cmp_greater_equal(layout.leading, layout.rows), "matmul-layout",
          {name, " has ", layout.rows, " rows and a leading dimension of ", layout.leading});
  require(std::cmp_less(layout.leading, (1U << 31) / layout.width()), "matmul-layout",
          {name, " has a leading dimension of 2 GiB or more"});
  require(layout.batches == result.batches, "matmul-shape",
          {name, " has ", layout.batches, " batches and D has ", result.batches});
  require(layout.stride >= 0, "matmul-layout", {name, " has a negative batch stride"});
}

void checkTypes(const Problem &problem) {
  const auto &[description, a, b, c, d] = problem;
  require(description.computeType == CUBLAS_COMPUTE_32F ||
              (description.computeType == CUBLAS_COMPUTE_32F_FAST_TF32 && a.type == CUDA_R_32F),
          "matmul-type", {"the compute type must be 32F, or 32F_FAST_TF32 for fp32"});
  require(description.scaleType == CUDA_R_32F, "matmul-scale",
          {"alpha and beta are floats, even for 16-bit data"});
  require(description.pointerMode == CUBLASLT_POINTER_MODE_HOST, "matmul-scale",
          {"alpha and beta must be on the host"});
  require(a.type == b.type && c.type == d.type && (d.type == a.type || d.type == CUDA_R_32F),
          "matmul-type", {"A and B share a type, and C and D have that or fp32"});
}

void checkShapes(const Problem &problem) {
  const auto &[description, a, b, c, d] = problem;
  for (const int operation : {description.operationA, description.operationB})
    require(isOneOf(operation, {CUBLAS_OP_N, CUBLAS_OP_T}), "matmul-shape",
            {"an operation is neither N nor T"});
  const std::uint64_t m = problem.transposesA() ? a.columns : a.rows;
  const std::uint64_t k = problem.transposesB() ? b.columns : b.rows;
  const std::uint64_t n = problem.transposesB() ? b.rows : b.columns;
  require(k == problem.depth() && m == d.rows && n == d.columns && m == c.rows && n == c.columns,
          "matmul-shape",
          {"op(A) is ", m, " x ", problem.depth(), ", op(B) is ", k, " x ", n, ", C is ", c.rows,
           " x ", c.columns, " and D is ", d.rows, " x ", d.columns});
}

void checkEpilogue(const Problem &problem) {
  const Description &description = problem.description;
  require(
      isOneOf(description.epilogue,
              {CUBLASLT_EPILOGUE_DEFAULT, CUBLASLT_EPILOGUE_BIAS, CUBLASLT_EPILOGUE_GELU,
               CUBLASLT_EPILOGUE_GELU_BIAS, CUBLASLT_EPILOGUE_GELU_AUX,
               CUBLASLT_EPILOGUE_GELU_AUX_BIAS, CUBLASLT_EPILOGUE_DGELU,
               CUBLASLT_EPILOGUE_DGELU_BGRAD, CUBLASLT_EPILOGUE_BGRADA, CUBLASLT_EPILOGUE_BGRADB}),
      "matmul-epilogue", {"epilogue ", description.epilogue, " is unknown or not simulated"});
  require(!problem.has(CUBLASLT_EPILOGUE_BGRADA) || !problem.transposesA(), "matmul-epilogue",
          {"BGRADA needs A untransposed"});
  require(!problem.has(CUBLASLT_EPILOGUE_BGRADB) || problem.transposesB(), "matmul-epilogue",
          {"BGRADB needs B transposed"});
  require(problem.usesBias() == (description.bias != 0), "matmul-epilogue",
          {"the bias pointer must be set exactly when the epilogue uses it"});
  require(isOneOf(description.biasType, {-1, static_cast<int>(problem.d.type)}), "matmul-epilogue",
          {"the bias must have D's type"});
  if (problem.usesAux())
    require(description.aux && std::cmp_greater_equal(description.auxLeading, problem.d.rows) &&
                description.auxLeading % 8 == 0 && description.auxStride % 8 == 0,
            "matmul-epilogue",
            {"the aux matrix needs a pointer, room for D's rows, and strides that 8 divides"});
}

} // namespace

Layout Problem::biasLayout() const {
  const std::uint64_t length = has(CUBLASLT_EPILOGUE_BGRADB) ? d.columns : d.rows;
  return {d.type,
          length,
          1,
          static_cast<std::int64_t>(length),
          d.order,
          d.batches,
          description.biasStride};
}

Layout Problem::auxLayout() const {
  return {
      d.type, d.rows, d.columns, description.auxLeading, d.order, d.batches, description.auxStride};
}

void Problem::check() const {
  checkLayout("A", a, d);
  checkLayout("B", b, d);
  checkLayout("C", c, d);
  checkLayout("D", d, d);
  checkTypes(*this);
  checkShapes(*this);
  checkEpilogue(*this);
}

std::uint64_t Problem::hash() const {
  std::uint64_t result = 1;
  const auto add = [&](auto... values) { ((result = mix(result + values + 1)), ...); };
  add(description.computeType, description.operationA, description.operationB,
      description.epilogue);
  for (const Layout &layout : {a, b, c, d, biasLayout(), auxLayout()})
    add(layout.type, layout.rows, layout.columns, layout.leading, layout.batches, layout.stride);
  return result;
}

} // namespace dtc::standin::cublas
