#include "test/cuda/standins/tests/Rig.h"

#include <catch2/catch_test_macros.hpp>
#include <cublasLt.h>

#include <array>
#include <bit>
#include <cmath>

namespace dtc::standin::test {
namespace {

struct Matrix {
  CUdeviceptr address = 0;
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;
  cudaDataType type = CUDA_R_32F;
};

/// Starts as Y = X W, for the row-major X = [1 2 3; 4 5 6] and W = [1 0; 0 1; 2 -1].
struct Matmul {
  explicit Matmul(Gpu &gpu)
      : gpu(gpu), a{gpu.upload({1, 0, 0, 1, 2, -1}), 2, 3}, b{gpu.upload({1, 2, 3, 4, 5, 6}), 3, 2},
        d{gpu.allocate(64), 2, 2}, workspace(gpu.allocate(1024)) {}

  cublasLtMatrixLayout_t layoutOf(const Matrix &matrix) {
    cublasLtMatrixLayout_t layout = nullptr;
    const auto stride = static_cast<std::int64_t>(matrix.rows * matrix.columns);
    ok(cublasLtMatrixLayoutCreate(&layout, matrix.type, matrix.rows, matrix.columns,
                                  static_cast<std::int64_t>(matrix.rows)));
    ok(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batches, 4));
    ok(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                        &stride, 8));
    gpu.cleanUps.emplace_back([=] { cublasLtMatrixLayoutDestroy(layout); });
    return layout;
  }

  /// Returns false if the heuristic finds nothing.
  bool queue(CUstream stream) {
    cublasLtHandle_t handle = nullptr;
    cublasLtMatmulDesc_t description = nullptr;
    cublasLtMatmulPreference_t preference = nullptr;
    ok(cublasLtCreate(&handle));
    ok(cublasLtMatmulDescCreate(&description, CUBLAS_COMPUTE_32F, scaleType));
    ok(cublasLtMatmulPreferenceCreate(&preference));
    gpu.cleanUps.emplace_back([=] {
      cublasLtMatmulPreferenceDestroy(preference);
      cublasLtMatmulDescDestroy(description);
      cublasLtDestroy(handle);
    });
    const auto describe = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
      ok(cublasLtMatmulDescSetAttribute(description, attribute, &value, sizeof value));
    };
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      ok(cublasLtMatmulPreferenceSetAttribute(preference, attribute, &value, sizeof value));
    };
    describe(CUBLASLT_MATMUL_DESC_TRANSA, operationA);
    describe(CUBLASLT_MATMUL_DESC_TRANSB, operationB);
    describe(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
    describe(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
    describe(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, aux);
    describe(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, std::int64_t{8});
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, reductions);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignmentOfB);

    const std::array layouts{layoutOf(a), layoutOf(b), layoutOf(d)};
    cublasLtMatmulHeuristicResult_t found{};
    int count = 0;
    if (cublasLtMatmulAlgoGetHeuristic(handle, description, layouts[0], layouts[1], layouts[2],
                                       layouts[2], preference, 1, &found, &count) ||
        count == 0)
      return false;
    const auto pointer = [](CUdeviceptr address) { return std::bit_cast<void *>(address); };
    ok(cublasLtMatmul(handle, description, &alpha, pointer(a.address), layouts[0],
                      pointer(b.address), layouts[1], &beta, pointer(d.address), layouts[2],
                      pointer(d.address), layouts[2], &found.algo, pointer(workspace), 1024,
                      stream));
    return true;
  }

  Floats run() {
    expect(queue(gpu.stream));
    return gpu.download(d.address, d.rows * d.columns * batches);
  }

  Gpu &gpu;
  Matrix a, b, d;
  CUdeviceptr workspace;
  std::int32_t batches = 1;
  cublasOperation_t operationA = CUBLAS_OP_N;
  cublasOperation_t operationB = CUBLAS_OP_N;
  cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  CUdeviceptr bias = 0;
  CUdeviceptr aux = 0;
  cudaDataType scaleType = CUDA_R_32F;
  float alpha = 1;
  float beta = 0;
  std::uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
  std::uint32_t alignmentOfB = 256;
};

std::string verdictOn(void (*scenario)(Matmul &), const Setup &setup = {}) {
  return verdictInAllOrders(
      [&](Gpu &gpu) {
        Matmul matmul(gpu);
        scenario(matmul);
      },
      setup);
}

/// The verdict on Y = X W after one change.
std::string changed(void (*change)(Matmul &)) {
  return verdict([&](Gpu &gpu) {
    Matmul matmul(gpu);
    change(matmul);
    expect(matmul.run() == Floats{7, -1, 16, -1});
  });
}

TEST_CASE("the three products of a linear layer") {
  CHECK(verdictOn([](Matmul &m) {
          m.epilogue = CUBLASLT_EPILOGUE_BIAS;
          m.bias = m.gpu.upload({10, 20});
          m.alpha = 2;
          expect(m.run() == Floats{24, 18, 42, 18});
        }) == "ok");
  CHECK(verdictOn([](Matmul &m) {
          m.operationA = CUBLAS_OP_T;
          m.b = {m.gpu.upload({1, 2, 3, 4}), 2, 2};
          m.d.rows = 3;
          expect(m.run() == Floats{1, 2, 0, 3, 4, 2});
        }) == "ok");
  // dY = [1 2; 3 4] and X, in bf16, add to an fp32 gradient.
  CHECK(verdictOn([](Matmul &m) {
          m.a = {m.gpu.upload<std::uint16_t>({0x3f80, 0x4000, 0x4040, 0x4080}), 2, 2, CUDA_R_16BF};
          m.b = {m.gpu.upload<std::uint16_t>({0x3f80, 0x4000, 0x4040, 0x4080, 0x40a0, 0x40c0}), 3,
                 2, CUDA_R_16BF};
          m.d = {m.gpu.upload(Floats(6, 1000)), 2, 3};
          m.operationB = CUBLAS_OP_T;
          m.beta = 1;
          m.epilogue = CUBLASLT_EPILOGUE_BGRADA;
          m.bias = m.gpu.allocate(8);
          expect(m.run() == Floats{1013, 1018, 1017, 1024, 1021, 1030});
          expect(m.gpu.download(m.bias, 2) == Floats{4, 6});
        }) == "ok");
}

TEST_CASE("batches, and fp16 results") {
  CHECK(verdictOn([](Matmul &m) {
          m.batches = 2;
          m.a.rows = m.b.columns = m.d.rows = m.d.columns = 1;
          expect(m.run() == Floats{1, 8});
        }) == "ok");
  CHECK(verdictOn([](Matmul &m) {
          m.a = m.b = {m.gpu.upload<std::uint16_t>({0x4200, 0x4400}), 2, 1, CUDA_R_16F};
          m.d = {m.d.address, 1, 1, CUDA_R_16F};
          m.operationA = CUBLAS_OP_T;
          expect(m.queue(m.gpu.stream));
          expect(m.gpu.download<std::uint16_t>(m.d.address, 1)[0] == 0x4e40);
        }) == "ok");
}

TEST_CASE("GELU and its gradient") {
  CHECK(verdictOn([](Matmul &m) {
          m.aux = m.gpu.allocate(64);
          m.epilogue = CUBLASLT_EPILOGUE_GELU_AUX;
          expect(std::abs(m.run()[1] - -0.158808F) < 1e-6);
          expect(m.gpu.download(m.aux + 32, 2) == Floats{16, -1});
          m.epilogue = CUBLASLT_EPILOGUE_DGELU_BGRAD;
          m.bias = m.gpu.allocate(8);
          expect(std::abs(m.run()[3] - 0.082964F) < 1e-6);
          expect(std::abs(m.gpu.download(m.bias, 1)[0] - 23) < 1e-5);
        }) == "ok");
}

TEST_CASE("planted matmul bugs") {
  CHECK(changed([](Matmul &) {}) == "ok");
  CHECK(changed([](Matmul &m) { m.operationA = CUBLAS_OP_T; }) == "matmul-shape");
  CHECK(changed([](Matmul &m) { m.scaleType = CUDA_R_16F; }) == "matmul-scale");
  CHECK(changed([](Matmul &m) { m.alpha = std::bit_cast<float>(0x3c00); }) == "matmul-scale");
  CHECK(changed([](Matmul &m) { m.alpha = std::bit_cast<float>(0x3f803f80); }) == "matmul-scale");
  CHECK(changed([](Matmul &m) { m.a.type = CUDA_R_16F; }) == "matmul-type");
  CHECK(changed([](Matmul &m) { m.bias = m.a.address; }) == "matmul-epilogue");
  CHECK(changed([](Matmul &m) { m.reductions = CUBLASLT_REDUCTION_SCHEME_MASK; }) ==
        "matmul-reduction");
  CHECK(changed([](Matmul &m) { m.d.address = m.b.address; }) == "overlap");
  CHECK(changed([](Matmul &m) { m.d.address = m.workspace; }) == "overlap");
  CHECK(changed([](Matmul &m) { m.d.address = m.gpu.allocate(12); }) == "bounds");
}

TEST_CASE("the heuristic must be told the true alignment") {
  static constexpr auto kShift = [](Matmul &m) {
    m.b.address = m.gpu.upload({0, 1, 2, 3, 4, 5, 6}) + 4;
  };
  CHECK(changed(kShift) == "matmul-alignment");
  CHECK(changed([](Matmul &m) {
          kShift(m);
          m.alignmentOfB = 4;
        }) == "ok");
}

TEST_CASE("two streams cannot share a workspace") {
  CHECK(verdictOn([](Matmul &m) {
          expect(m.queue(m.gpu.side));
          m.d.address = m.gpu.allocate(16);
          m.run();
        }) == "stream-race");
}

TEST_CASE("the heuristic finds nothing when told to") {
  CHECK(verdictOn(
            [](Matmul &m) {
              expect(m.queue(m.gpu.stream));
              m.epilogue = CUBLASLT_EPILOGUE_GELU;
              expect(!m.queue(m.gpu.stream));
            },
            {{"DTC_SIM_MATMUL=no-epilogues"}}) == "ok");
  CHECK(verdictOn([](Matmul &m) { expect(!m.queue(m.gpu.stream)); }, {{"DTC_SIM_MATMUL=none"}}) ==
        "ok");
}

} // namespace
} // namespace dtc::standin::test
