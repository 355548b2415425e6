#include "test/cuda/standins/cublas/Product.h"

#include "test/cuda/standins/core/Floats.h"
#include "test/cuda/standins/core/Poison.h"

#include <cstring>
#include <numbers>

namespace dtc::standin::cublas {
namespace {

/// Packed, column by column.
struct Matrix {
  Matrix(std::uint64_t rows, std::uint64_t columns)
      : rows(rows), columns(columns), values(rows * columns) {}

  float &operator()(std::uint64_t row, std::uint64_t column) { return values[column * rows + row]; }

  Matrix transposed() {
    Matrix result(columns, rows);
    for (std::uint64_t column = 0; column < columns; ++column)
      for (std::uint64_t row = 0; row < rows; ++row)
        result(column, row) = (*this)(row, column);
    return result;
  }

  Matrix rowSums() {
    Matrix result(rows, 1);
    for (std::uint64_t i = 0; i < values.size(); ++i)
      result.values[i % rows] += values[i];
    return result;
  }

  std::uint64_t rows;
  std::uint64_t columns;
  std::vector<float> values;
};

/// Reads and writes the matrices of one batch.
struct Batch {
  Range columnOf(Address start, const Layout &layout, std::uint64_t column) const {
    return {start + (index * layout.stride + column * layout.leading) * layout.width(),
            layout.rows * layout.width()};
  }

  static Half halfOf(const Layout &layout) {
    return layout.type == CUDA_R_16F ? Half::F16 : Half::BF16;
  }

  Matrix read(Address start, const Layout &layout, Ranges &touched) const {
    Matrix matrix(layout.rows, layout.columns);
    for (std::uint64_t column = 0; column < layout.columns; ++column) {
      const Range range = columnOf(start, layout, column);
      touched.add(range);
      const void *bytes = memory.bytesAt(range);
      for (std::uint64_t row = 0; row < layout.rows; ++row)
        matrix(row, column) =
            layout.type == CUDA_R_32F
                ? static_cast<const float *>(bytes)[row]
                : widen(static_cast<const std::uint16_t *>(bytes)[row], halfOf(layout));
    }
    return matrix;
  }

  void write(Address start, const Layout &layout, Matrix matrix) const {
    for (std::uint64_t column = 0; column < layout.columns; ++column) {
      const Range range = columnOf(start, layout, column);
      footprint.written.add(range);
      void *bytes = memory.bytesAt(range);
      if (layout.type == CUDA_R_32F)
        std::memcpy(bytes, &matrix(0, column), range.bytes);
      else
        for (std::uint64_t row = 0; row < layout.rows; ++row)
          static_cast<std::uint16_t *>(bytes)[row] = narrow(matrix(row, column), halfOf(layout));
    }
  }

  Memory &memory;
  Footprint &footprint;
  /// What may be D itself.
  Ranges &addends;
  std::uint64_t index;
};

void cutToTf32(Matrix &matrix) {
  for (float &value : matrix.values)
    value = std::bit_cast<float>(std::bit_cast<std::uint32_t>(value) & 0xffffe000);
}

Matrix multiply(Matrix &a, Matrix &b, bool backwards) {
  Matrix result(a.rows, b.columns);
  for (std::uint64_t column = 0; column < b.columns; ++column) {
    for (std::uint64_t step = 0; step < a.columns; ++step) {
      const std::uint64_t k = backwards ? a.columns - 1 - step : step;
      const float factor = b(k, column);
      const float *terms = &a(0, k);
      float *sums = &result(0, column);
      for (std::uint64_t row = 0; row < a.rows; ++row)
        sums[row] += terms[row] * factor;
    }
  }
  return result;
}

// The tanh form.
constexpr double kGeluScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCubic = 0.044715;

double geluTanh(double x) { return std::tanh(kGeluScale * (x + kGeluCubic * x * x * x)); }

float gelu(double x) { return static_cast<float>(x * (1 + geluTanh(x)) / 2); }

float geluSlope(double x) {
  const double t = geluTanh(x);
  return static_cast<float>((1 + t + x * (1 - t * t) * kGeluScale * (1 + 3 * kGeluCubic * x * x)) /
                            2);
}

void applyEpilogue(const Problem &problem, const Batch &batch, Matrix &result) {
  const Description &description = problem.description;
  std::vector<float> &values = result.values;
  if (problem.has(CUBLASLT_EPILOGUE_BIAS)) {
    const Matrix bias = batch.read(description.bias, problem.biasLayout(), batch.footprint.read);
    for (std::uint64_t i = 0; i < values.size(); ++i)
      values[i] += bias.values[i % result.rows];
  }
  if (problem.has(CUBLASLT_EPILOGUE_GELU_AUX))
    batch.write(description.aux, problem.auxLayout(), result);
  if (problem.has(CUBLASLT_EPILOGUE_GELU))
    std::transform(values.begin(), values.end(), values.begin(), gelu);
  if (problem.has(CUBLASLT_EPILOGUE_DGELU)) {
    const Matrix aux = batch.read(description.aux, problem.auxLayout(), batch.footprint.read);
    for (std::uint64_t i = 0; i < values.size(); ++i)
      values[i] *= geluSlope(aux.values[i]);
  }
  if (problem.has(CUBLASLT_EPILOGUE_DGELU_BGRAD))
    batch.write(description.bias, problem.biasLayout(), result.rowSums());
}

void runBatch(const Product &product, const Batch &batch) {
  const Problem &problem = product.problem;
  Matrix a = batch.read(product.a, problem.a, batch.footprint.read);
  Matrix b = batch.read(product.b, problem.b, batch.footprint.read);
  if (problem.transposesA())
    a = a.transposed();
  if (problem.transposesB())
    b = b.transposed();
  if (problem.has(CUBLASLT_EPILOGUE_BGRADA))
    batch.write(problem.description.bias, problem.biasLayout(), a.rowSums());
  if (problem.has(CUBLASLT_EPILOGUE_BGRADB))
    batch.write(problem.description.bias, problem.biasLayout(), b.transposed().rowSums());
  if (problem.description.computeType == CUBLAS_COMPUTE_32F_FAST_TF32) {
    cutToTf32(a);
    cutToTf32(b);
  }

  Matrix result = multiply(a, b, product.sumsBackwards);
  for (float &value : result.values)
    value *= product.alpha;
  if (product.beta != 0) {
    const Matrix c = batch.read(product.c, problem.c,
                                product.c == product.d ? batch.addends : batch.footprint.read);
    for (std::uint64_t i = 0; i < c.values.size(); ++i)
      result.values[i] += product.beta * c.values[i];
  }
  applyEpilogue(problem, batch, result);
  batch.write(product.d, problem.d, std::move(result));
}

} // namespace

Range spanOf(Address start, const Layout &layout) {
  return {start, ((layout.batches - 1) * layout.stride + (layout.columns - 1) * layout.leading +
                  layout.rows) *
                     layout.width()};
}

void Product::run(Memory &memory, Footprint &footprint) const {
  // All of it counts as written. Spoiling its ends shows that without touching every page.
  const std::uint64_t spoiled = std::min<std::uint64_t>(workspace.bytes, 4096);
  poison({memory.bytesAt({workspace.begin, spoiled}), spoiled});
  poison({memory.bytesAt({workspace.end() - spoiled, spoiled}), spoiled});
  footprint.written.add(workspace);

  Ranges addends;
  for (std::uint64_t index = 0; std::cmp_less(index, problem.d.batches); ++index)
    runBatch(*this, {memory, footprint, addends, index});
  require(!footprint.written.firstShared(footprint.read), "overlap",
          {"a result or the workspace overlaps an input"});
  require(!footprint.written.hasOverlaps(), "overlap",
          {"results overlap each other or the workspace"});
}

} // namespace dtc::standin::cublas
