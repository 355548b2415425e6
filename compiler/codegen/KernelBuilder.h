#pragma once

#include "mlir/IR/Builders.h"

namespace dtc::compiler {

/// Elements at even distances in memory.
struct Strided {
  mlir::Value pointer;
  mlir::Type element;
  int64_t stride = 1;
};

/// Loops, memory accesses and i64 index arithmetic, for kernels on any target.
class KernelBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using Values = llvm::SmallVector<mlir::Value>;

  /// Vectors have `lanes` lanes.
  KernelBuilder(mlir::Location location, int64_t lanes)
      : ImplicitLocOpBuilder(location, location.getContext()), lanes(lanes) {}

  mlir::Value index(int64_t value);
  mlir::Value add(mlir::Value lhs, mlir::Value rhs);
  mlir::Value times(mlir::Value value, int64_t factor);
  /// Of a value that is not negative.
  mlir::Value quotient(mlir::Value value, int64_t divisor);
  mlir::Value remainder(mlir::Value value, int64_t divisor);

  mlir::VectorType lanesOf(mlir::Type element) const {
    return mlir::VectorType::get(lanes, element);
  }
  mlir::Value splat(mlir::Value scalar);

  mlir::Value advance(mlir::Value pointer, mlir::Type element, mlir::Value count);
  mlir::Value load(mlir::Value pointer, mlir::Type element);
  void store(mlir::Value pointer, mlir::Value scalar);

  /// A loop that carries values from one turn to the next, and returns the last ones.
  Values forRange(mlir::Value begin, mlir::Value end, int64_t step, mlir::ValueRange carried,
                  llvm::function_ref<Values(mlir::Value index, mlir::ValueRange carried)> body);

protected:
  /// An i1 is kept as a byte.
  static mlir::Type storedAs(mlir::Type element);
  static unsigned alignmentOf(mlir::Type element);
  mlir::Value toMemory(mlir::Value value);
  mlir::Value fromMemory(mlir::Value value, mlir::Type element);

private:
  int64_t lanes;
};

} // namespace dtc::compiler
