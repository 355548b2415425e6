// cuBLASLt keeps matrices by column, so the row-major c = a b is its D = A B with A = b and B = a.
#include "runtime/cuda/Products.h"

#include "runtime/format/Footprint.h"
#include "runtime/format/Sizes.h"

#include <cublasLt.h>

#include <algorithm>
#include <format>
#include <map>
#include <optional>

#define DTC_CUBLAS(name, ...) checkCublas(DTC_FUNCTION(Cublas, name)(__VA_ARGS__), #name)

namespace dtc::runtime::gpu {
namespace {

constexpr std::uint64_t kWorkspaceBytes = format::kGpuWorkspaceBytes;
/// The fast kernels need no more. Claiming no more gives a recomputed product, which lies at other
/// addresses, the algorithm and so the bits of the original.
constexpr std::uint64_t kMostAlignment = 16;

void checkCublas(cublasStatus_t status, const char *function) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw Error(std::format("{} failed: {}", function,
                            DTC_FUNCTION(Cublas, cublasLtGetStatusName)(status)));
}

/// A matrix as it is stored.
struct Operand {
  format::ElementType type = format::ElementType::F32;
  bool isTransposed = false;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t leading = 0;
  std::int64_t batchStride = 0;
  std::uint32_t alignment = 0;

  std::int64_t width() const { return static_cast<std::int64_t>(format::byteWidth(type)); }
  auto operator<=>(const Operand &) const = default;
};

/// All that the choice of an algorithm depends on.
struct Problem {
  /// A, B and D.
  std::array<Operand, 3> operands;
  std::int64_t batches = 1;
  /// 0 for no bias.
  std::uint32_t biasAlignment = 0;

  auto operator<=>(const Problem &) const = default;
};

struct Plan {
  cublasLtMatmulDesc_t description = nullptr;
  std::array<cublasLtMatrixLayout_t, 3> layouts = {};
  cublasLtMatmulAlgo_t algorithm = {};
};

struct Loop {
  std::int64_t count = 1;
  /// Of A, B and D.
  std::array<std::int64_t, 3> strides = {};
};

/// Neighbours that step evenly become one loop. The longest comes last, and is cuBLASLt's batch.
std::vector<Loop> loopsOf(const format::MatmulT &matmul, const format::Slot &slot) {
  std::vector<Loop> loops(1);
  for (const format::BatchLoop &source : matmul.batch) {
    Loop loop = {format::resolve(source.extent(), slot),
                 {source.b_stride(), source.a_stride(), source.c_stride()}};
    if (loop.count == 1)
      continue;
    const auto continues = [&](std::int64_t outer, std::int64_t inner) {
      return outer == inner * loop.count;
    };
    if (loops.back().count == 1 ||
        std::ranges::equal(loops.back().strides, loop.strides, continues))
      loops.back() = {loops.back().count * loop.count, loop.strides};
    else
      loops.push_back(loop);
  }
  std::ranges::stable_sort(loops, {}, &Loop::count);
  return loops;
}

Operand operandOf(format::ElementType type, const format::Matrix &matrix, std::int64_t rows,
                  std::int64_t columns) {
  Operand operand = matrix.column_stride() == 1
                        ? Operand{type, false, columns, rows, matrix.row_stride()}
                        : Operand{type, true, rows, columns, matrix.column_stride()};
  if (operand.columns == 1)
    operand.leading = std::max(operand.leading, operand.rows);
  return operand;
}

std::uint32_t alignmentOf(std::uint64_t bits) {
  return 1U << std::countr_zero(bits | kMostAlignment);
}

/// Before CUDA 13.2, a leading dimension of 2 GiB or more can give wrong values.
bool suitsCublas(const Problem &problem) {
  return problem.batches <= INT32_MAX &&
         std::ranges::all_of(problem.operands, [&](const Operand &operand) {
           return operand.rows > 0 && operand.columns > 0 && operand.columns <= INT32_MAX &&
                  operand.leading >= operand.rows &&
                  operand.leading * operand.width() <= INT32_MAX && operand.batchStride >= 0;
         });
}

cudaDataType_t cublasType(format::ElementType type) {
  if (type == format::ElementType::F32)
    return CUDA_R_32F;
  return type == format::ElementType::BF16 ? CUDA_R_16BF : CUDA_R_16F;
}

template <typename T>
void set(cublasLtMatmulDesc_t description, cublasLtMatmulDescAttributes_t attribute, T value) {
  DTC_CUBLAS(cublasLtMatmulDescSetAttribute, description, attribute, &value, sizeof value);
}

template <typename T>
void set(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t attribute, T value) {
  DTC_CUBLAS(cublasLtMatrixLayoutSetAttribute, layout, attribute, &value, sizeof value);
}

template <typename T>
void set(cublasLtMatmulPreference_t preference, cublasLtMatmulPreferenceAttributes_t attribute,
         T value) {
  DTC_CUBLAS(cublasLtMatmulPreferenceSetAttribute, preference, attribute, &value, sizeof value);
}

} // namespace

struct Products::Implementation {
  explicit Implementation(Gpu &gpu) : gpu(gpu) {
    DTC_CUBLAS(cublasLtCreate, &handle);
    gpu.context.atEnd([handle = handle] { DTC_CUBLAS(cublasLtDestroy, handle); });
    DTC_CUBLAS(cublasLtMatmulPreferenceCreate, &preference);
    gpu.context.atEnd([held = preference] { DTC_CUBLAS(cublasLtMatmulPreferenceDestroy, held); });
    set(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kWorkspaceBytes);
    // The default allows partial sums in 16 bits.
    set(preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
        std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  }

  Plan describe(const Problem &problem) {
    Plan plan;
    DTC_CUBLAS(cublasLtMatmulDescCreate, &plan.description, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    gpu.context.atEnd([held = plan.description] { DTC_CUBLAS(cublasLtMatmulDescDestroy, held); });
    const auto &[a, b, d] = problem.operands;
    set(plan.description, CUBLASLT_MATMUL_DESC_TRANSA, a.isTransposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(plan.description, CUBLASLT_MATMUL_DESC_TRANSB, b.isTransposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (problem.biasAlignment != 0) {
      set(plan.description, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
      // The heuristic reads the alignment off the pointer, and this one has no more than promised.
      set(plan.description, CUBLASLT_MATMUL_DESC_BIAS_POINTER,
          gpu.workspace.reserve(kWorkspaceBytes) + problem.biasAlignment);
    }
    for (std::size_t i = 0; const Operand &operand : problem.operands) {
      cublasLtMatrixLayout_t &layout = plan.layouts[i++];
      DTC_CUBLAS(cublasLtMatrixLayoutCreate, &layout, cublasType(operand.type), operand.rows,
                 operand.columns, operand.leading);
      gpu.context.atEnd([layout] { DTC_CUBLAS(cublasLtMatrixLayoutDestroy, layout); });
      set(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(problem.batches));
      set(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, operand.batchStride);
    }
    return plan;
  }

  /// It takes the first algorithm offered. Choosing by time would change the bits from run to run.
  std::optional<Plan> choose(const Problem &problem) {
    gpu.streams.drain();
    Plan plan = describe(problem);
    const auto &[a, b, d] = problem.operands;
    set(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, a.alignment);
    set(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, b.alignment);
    set(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, d.alignment);
    set(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, d.alignment);
    cublasLtMatmulHeuristicResult_t result{};
    int count = 0;
    const cublasStatus_t status = DTC_FUNCTION(Cublas, cublasLtMatmulAlgoGetHeuristic)(
        handle, plan.description, plan.layouts[0], plan.layouts[1], plan.layouts[2],
        plan.layouts[2], preference, 1, &result, &count);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED)
      return std::nullopt;
    checkCublas(status, "cublasLtMatmulAlgoGetHeuristic");
    if (count == 0 || result.state != CUBLAS_STATUS_SUCCESS)
      return std::nullopt;
    plan.algorithm = result.algo;
    return plan;
  }

  const Plan *planFor(const Problem &problem) {
    auto found = plans.find(problem);
    if (found == plans.end())
      found = plans.emplace(problem, suitsCublas(problem) ? choose(problem) : std::nullopt).first;
    return found->second ? &*found->second : nullptr;
  }

  void spreadBias(const Problem &problem, Address bias, Address result) {
    const Operand &d = problem.operands.back();
    const Move move = {.to = result,
                       .from = bias,
                       .length = d.rows,
                       .loops = {{{problem.batches, d.batchStride, 0}, {d.columns, d.leading, 0}}}};
    gpu.launcher.launch(callsFor({&move, 1}, d.type, d.type), gpu.streams.compute);
  }

  void multiply(const Plan &plan, const std::array<Address, 3> &addresses, bool accumulates) {
    const float alpha = 1;
    const float beta = accumulates ? 1 : 0;
    const auto [a, b, d] = addresses;
    DTC_CUBLAS(cublasLtMatmul, handle, plan.description, &alpha, pointerTo(a), plan.layouts[0],
               pointerTo(b), plan.layouts[1], &beta, pointerTo(d), plan.layouts[2], pointerTo(d),
               plan.layouts[2], &plan.algorithm, pointerTo(gpu.workspace.reserve(kWorkspaceBytes)),
               kWorkspaceBytes, gpu.streams.compute);
  }

  void run(const format::MatmulT &matmul, const format::Slot &slot,
           format::ElementType resultType) {
    const std::int64_t m = format::resolve(matmul.m, slot);
    const std::int64_t n = format::resolve(matmul.n, slot);
    const std::int64_t k = format::resolve(matmul.k, slot);
    std::vector<Loop> loops = loopsOf(matmul, slot);
    if (m == 0 || n == 0 || loops.front().count == 0)
      return;
    const Loop batch = loops.back();
    loops.pop_back();

    const std::array starts = {gpu.memory.at(matmul.b.offset()), gpu.memory.at(matmul.a.offset()),
                               gpu.memory.at(matmul.c.offset())};
    const Address bias = matmul.bias >= 0 ? gpu.memory.at(matmul.bias) : 0;
    Problem problem = {.operands = {operandOf(matmul.type, matmul.b, k, n),
                                    operandOf(matmul.type, matmul.a, m, k),
                                    operandOf(resultType, matmul.c, m, n)},
                       .batches = batch.count,
                       .biasAlignment = bias != 0 ? alignmentOf(bias) : 0};
    for (std::size_t i = 0; i < starts.size(); ++i) {
      const std::int64_t width = problem.operands[i].width();
      std::uint64_t bits = starts[i] | (batch.strides[i] * width);
      for (const Loop &loop : loops)
        bits |= loop.strides[i] * width;
      problem.operands[i].batchStride = batch.strides[i];
      problem.operands[i].alignment = alignmentOf(bits);
    }

    const Plan *plan = planFor(problem);
    const bool spreadsBias = plan == nullptr && bias != 0;
    if (spreadsBias) {
      problem.biasAlignment = 0;
      plan = planFor(problem);
    }
    if (plan == nullptr)
      return gpu.launcher.launch(callsFor(matmul, slot, gpu.memory, resultType),
                                 gpu.streams.compute);
    if (problem.biasAlignment != 0)
      set(plan->description, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);

    std::int64_t trips = 1;
    for (const Loop &loop : loops)
      trips *= loop.count;
    for (std::int64_t trip = 0; trip < trips; ++trip) {
      std::array addresses = starts;
      for (std::int64_t rest = trip; const Loop &loop : loops) {
        for (std::size_t i = 0; i < addresses.size(); ++i)
          addresses[i] += rest % loop.count * loop.strides[i] * problem.operands[i].width();
        rest /= loop.count;
      }
      if (spreadsBias)
        spreadBias(problem, bias, addresses.back());
      multiply(*plan, addresses, matmul.accumulate || spreadsBias);
    }
  }

  Gpu &gpu;
  cublasLtHandle_t handle = nullptr;
  cublasLtMatmulPreference_t preference = nullptr;
  /// Empty where cuBLASLt has no algorithm.
  std::map<Problem, std::optional<Plan>> plans;
};

Products::Products(Gpu &gpu) : implementation(std::make_unique<Implementation>(gpu)) {}

Products::~Products() = default;

void Products::run(const format::MatmulT &matmul, const format::Slot &slot,
                   std::optional<format::ElementType> resultType) {
  implementation->run(matmul, slot, resultType.value_or(matmul.type));
}

} // namespace dtc::runtime::gpu
