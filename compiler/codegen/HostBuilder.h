#pragma once

#include "mlir/IR/Builders.h"

namespace dtc::compiler {

/// Lanes in a vector, on every host, so that sums add up in the same order on all of them. LLVM
/// uses as many registers for one vector as it needs.
inline constexpr int64_t kLanes = 16;

/// Elements at even distances in memory.
struct Strided {
  mlir::Value pointer;
  mlir::Type element;
  int64_t stride = 1;
};

/// One vector's worth of a line.
struct Chunk {
  /// The index of the first lane.
  mlir::Value begin;
  /// Which lanes lie within the line, or null if all do.
  mlir::Value mask;
};

/// Loops, memory accesses and i64 index arithmetic for host kernels.
class HostBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  using Values = llvm::SmallVector<mlir::Value>;

  mlir::Value index(int64_t value);
  mlir::Value add(mlir::Value lhs, mlir::Value rhs);
  mlir::Value times(mlir::Value value, int64_t factor);
  /// Of a value that is not negative.
  mlir::Value quotient(mlir::Value value, int64_t divisor);
  mlir::Value remainder(mlir::Value value, int64_t divisor);

  static mlir::VectorType lanesOf(mlir::Type element) {
    return mlir::VectorType::get(kLanes, element);
  }
  mlir::Value splat(mlir::Value scalar);
  /// first, first + 1, and so on, in the type of `first`.
  mlir::Value ascending(mlir::Value first);

  mlir::Type pointerType();
  mlir::Value advance(mlir::Value pointer, mlir::Type element, mlir::Value count);
  mlir::Value load(mlir::Value pointer, mlir::Type element);
  void store(mlir::Value pointer, mlir::Value scalar);
  mlir::Value load(const Strided &line, Chunk chunk);
  void store(const Strided &line, Chunk chunk, mlir::Value lanes);

  /// Loops that carry values from one turn to the next, and return the last ones.
  Values forRange(mlir::Value begin, mlir::Value end, int64_t step, mlir::ValueRange carried,
                  llvm::function_ref<Values(mlir::Value index, mlir::ValueRange carried)> body);
  Values forChunks(mlir::Value begin, mlir::Value end, mlir::ValueRange carried,
                   llvm::function_ref<Values(Chunk, mlir::ValueRange carried)> body);

private:
  mlir::Value toMemory(mlir::Value value);
  mlir::Value fromMemory(mlir::Value value, mlir::Type element);
  mlir::Value lanePointers(const Strided &line, Chunk chunk);
  mlir::Value maskOf(Chunk chunk);
};

} // namespace dtc::compiler
