#pragma once

#include "compiler/codegen/KernelBuilder.h"

namespace dtc::compiler {

/// Lanes in a vector, on every host, so that sums add up in the same order on all of them. LLVM
/// uses as many registers for one vector as it needs.
inline constexpr int64_t kLanes = 16;

/// One vector's worth of a line.
struct Chunk {
  /// The index of the first lane.
  mlir::Value begin;
  /// Which lanes lie within the line, or null if all do.
  mlir::Value mask;
};

/// Walks along lines a vector at a time, for host kernels.
class HostBuilder : public KernelBuilder {
public:
  explicit HostBuilder(mlir::Location location) : KernelBuilder(location, kLanes) {}

  using KernelBuilder::load;
  using KernelBuilder::store;

  /// first, first + 1, and so on, in the type of `first`.
  mlir::Value ascending(mlir::Value first);

  mlir::Type pointerType();
  mlir::Value load(const Strided &line, Chunk chunk);
  void store(const Strided &line, Chunk chunk, mlir::Value lanes);

  /// Carries values as `forRange` does.
  Values forChunks(mlir::Value begin, mlir::Value end, mlir::ValueRange carried,
                   llvm::function_ref<Values(Chunk, mlir::ValueRange carried)> body);

private:
  mlir::Value lanePointers(const Strided &line, Chunk chunk);
  mlir::Value maskOf(Chunk chunk);
};

} // namespace dtc::compiler
