// Where each rank stands. The runtime has its own reading of the mesh, which this one can check.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace dtc::interpreter {

/// rank = (replica * stages + stage) * tensor ranks + tensor rank. `shard` and `copy` are the low
/// and the high part of the replica's number.
class Mesh {
public:
  /// One rank.
  Mesh() = default;
  /// Reports an error for a mesh that does not fit the module's stages, or has too many ranks.
  static mlir::FailureOr<Mesh> of(mlir::ModuleOp root);

  int64_t ranks() const { return data * pipeline * tensor; }
  int64_t replicas() const { return data; }

  // These fault on an axis that they do not know.
  int64_t size(llvm::StringRef axis) const { return find(axis).size; }
  int64_t coordinate(int64_t rank, llvm::StringRef axis) const;
  /// The rank that differs from this one only in having `coordinate` along the axis.
  int64_t moved(int64_t rank, llvm::StringRef axis, int64_t coordinate) const;

  /// The rank here that stands for one of another mesh: its coordinates, modulo the sizes here.
  int64_t counterpartOf(int64_t rank, const Mesh &other) const;

private:
  struct Axis {
    int64_t size;
    int64_t stride;
  };
  Axis find(llvm::StringRef axis) const;

  int64_t data = 1;
  int64_t shard = 1;
  int64_t pipeline = 1;
  int64_t tensor = 1;
};

} // namespace dtc::interpreter
