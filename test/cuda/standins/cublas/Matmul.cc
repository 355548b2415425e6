// The library's handle, its heuristic and the matmul call.
#include "test/cuda/standins/cublas/Product.h"

#include <cmath>
#include <cstring>
#include <set>

using namespace dtc::standin;
using namespace dtc::standin::cublas;

namespace {

struct Library {
  static constexpr std::string_view kName = "cuBLASLt handle";

  /// The plans whose kernels are loaded.
  std::set<std::string> loaded;
};

constexpr const char *kPointerNames[] = {"A", "B", "C", "D", "the bias", "the aux matrix"};

/// What a cublasLtMatmulAlgo_t holds: what the heuristic was promised.
struct Plan {
  std::uint64_t problem = 0;
  std::uint64_t workspaceBytes = 0;
  std::array<std::uint32_t, std::size(kPointerNames)> alignments{};
};

Problem problemOf(Context &context, cublasLtMatmulDesc_t description, cublasLtMatrixLayout_t a,
                  cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d) {
  const Handles &handles = context.handles;
  const Problem problem{handles.get<Description>(description), handles.get<Layout>(a),
                        handles.get<Layout>(b), handles.get<Layout>(c), handles.get<Layout>(d)};
  problem.check();
  return problem;
}

Plan planFor(const Problem &problem, const Preference &preference) {
  require((preference.reductions & ~CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE) == 0,
          "matmul-reduction", {"the reduction mask allows partial sums in D's type"});
  Plan plan{problem.hash(), preference.workspaceBytes};
  for (std::size_t i = 0; i < preference.alignments.size(); ++i) {
    require(std::has_single_bit(preference.alignments[i]), "matmul-alignment",
            {"the preference for ", kPointerNames[i], " is not a power of two"});
    plan.alignments[i] = preference.alignments[i];
  }
  plan.alignments[4] = 1U << std::countr_zero(problem.description.bias | 16);
  plan.alignments[5] = 1U << std::countr_zero(problem.description.aux | 16);
  return plan;
}

/// A 16-bit value that is read as a float fills its low half, under whatever lies next in memory.
float readScale(const char *name, const void *pointer) {
  require(pointer && addressOf(pointer) % sizeof(float) == 0, "matmul-scale",
          {name, " does not point to a float"});
  const float value = *static_cast<const float *>(pointer);
  const auto low = static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(value));
  const bool holdsOne = low == 0x3c00 || low == 0x3f80;
  require((value == 0 || std::isnormal(value)) && !holdsOne, "matmul-scale",
          {name, " looks like a 16-bit value, and must be a float"});
  return value;
}

void checkPointers(const Memory &memory, const Product &product, const Plan &plan) {
  const Problem &problem = product.problem;
  const auto check = [&](std::size_t which, Address start, const Layout &layout) {
    const std::uint64_t alignment = std::max<std::uint64_t>(plan.alignments[which], layout.width());
    require(start % alignment == 0, "matmul-alignment",
            {kPointerNames[which], " is not aligned to the ", alignment,
             " bytes that the heuristic assumed"});
    memory.requireMapped(spanOf(start, layout), kPointerNames[which]);
  };
  check(0, product.a, problem.a);
  check(1, product.b, problem.b);
  check(2, product.c, problem.c);
  check(3, product.d, problem.d);
  if (problem.usesBias())
    check(4, problem.description.bias, problem.biasLayout());
  if (problem.usesAux())
    check(5, problem.description.aux, problem.auxLayout());
  require(product.c != product.d || problem.c == problem.d, "overlap",
          {"C is D, with another layout"});

  require(product.workspace.begin % 256 == 0 && product.workspace.bytes >= plan.workspaceBytes,
          "matmul-workspace",
          {"it must be aligned to 256 bytes, and hold the ", plan.workspaceBytes, " offered"});
  memory.requireMapped(product.workspace, "the workspace");
}

} // namespace

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) {
  const Call call(__func__);
  call->requireMayBlock();
  call->handles.add(handle, std::make_shared<Library>());
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  const Call call(__func__);
  call->requireMayBlock();
  call->handles.remove<Library>(handle);
  return CUBLAS_STATUS_SUCCESS;
}

size_t cublasLtGetVersion() { return CUBLAS_VERSION; }

const char *cublasLtGetStatusName(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS)
    return "CUBLAS_STATUS_SUCCESS";
  return status == CUBLAS_STATUS_NOT_SUPPORTED ? "CUBLAS_STATUS_NOT_SUPPORTED"
                                               : "CUBLAS_STATUS_EXECUTION_FAILED";
}

const char *cublasLtGetStatusString(cublasStatus_t status) { return cublasLtGetStatusName(status); }

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t description,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int *count) {
  const Call call(__func__);
  call->handles.get<Library>(handle);
  call->requireMayBlock();
  require(wanted > 0, "arguments", {"no result is asked for"});
  const Problem problem = problemOf(*call, description, a, b, c, d);
  const Plan plan = planFor(problem, call->handles.get<Preference>(preference));

  std::fill_n(results, wanted,
              cublasLtMatmulHeuristicResult_t{.state = CUBLAS_STATUS_NOT_SUPPORTED});
  *count = 0;
  const MatmulMode mode = call->settings.matmul;
  const bool isPlain = problem.description.epilogue == CUBLASLT_EPILOGUE_DEFAULT;
  // The real library says no in both ways.
  if (mode == MatmulMode::None || (mode == MatmulMode::NoEpilogues && !isPlain))
    return plan.problem % 2 ? CUBLAS_STATUS_NOT_SUPPORTED : CUBLAS_STATUS_SUCCESS;

  results[0] = {.workspaceSize = plan.workspaceBytes, .state = CUBLAS_STATUS_SUCCESS};
  static_assert(sizeof plan <= sizeof results[0].algo);
  std::memcpy(&results[0].algo, &plan, sizeof plan);
  *count = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t description,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t aLayout,
                              const void *b, cublasLtMatrixLayout_t bLayout, const void *beta,
                              const void *c, cublasLtMatrixLayout_t cLayout, void *d,
                              cublasLtMatrixLayout_t dLayout, const cublasLtMatmulAlgo_t *algorithm,
                              void *workspace, size_t workspaceBytes, cudaStream_t stream) {
  const Call call(__func__);
  if (call->scheduler.halted())
    return CUBLAS_STATUS_EXECUTION_FAILED;
  const Problem problem = problemOf(*call, description, aLayout, bLayout, cLayout, dLayout);
  Plan plan;
  if (algorithm)
    std::memcpy(static_cast<void *>(&plan), algorithm, sizeof plan);
  require(plan.problem == problem.hash(), "matmul-plan",
          {"the algorithm is not one that the heuristic gave for these descriptors"});

  const Product product{problem,
                        readScale("alpha", alpha),
                        readScale("beta", beta),
                        addressOf(a),
                        addressOf(b),
                        addressOf(c),
                        addressOf(d),
                        {addressOf(workspace), workspaceBytes},
                        std::min(plan.alignments[0], plan.alignments[1]) < 16};
  checkPointers(call->memory, product, plan);
  const std::string key(reinterpret_cast<const char *>(&plan), sizeof plan);
  if (call->handles.get<Library>(handle).loaded.insert(key).second) {
    const Activity activity("a matmul plan's first run");
    call->requireMayBlock();
  }

  const auto run = [product, &memory = call->memory](Footprint &footprint) {
    product.run(memory, footprint);
    return true;
  };
  call->submit(stream, {Operation::Kind::Compute,
                        join({"the matmul of ", problem.d.rows, " x ", problem.d.columns, " x ",
                              problem.depth()}),
                        run});
  return CUBLAS_STATUS_SUCCESS;
}
