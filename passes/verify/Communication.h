// One description of the ops that communicate, whether on tensors or on views.
#pragma once

#include "mlir/IR/Operation.h"

namespace dtc::verify {

struct Collective {
  enum class Kind : uint8_t { AllReduce, AllGather, ReduceScatter, Take };

  Kind kind = Kind::AllReduce;
  /// The kind, and all else that decides what the collective computes.
  std::string name = {};
  llvm::StringRef axis = {};
  /// Empty for the whole axis.
  llvm::ArrayRef<int64_t> among = {};
  /// Each source gives one target. They are the same view where the op works in place.
  llvm::SmallVector<mlir::Value> sources = {};
  llvm::SmallVector<mlir::Value> targets = {};
  mlir::Value nonzeros = {};
};

struct Transfer {
  llvm::StringRef axis;
  bool sends = false;
  int64_t peer = 0;
  std::optional<int64_t> slot;
  mlir::Value value;
};

std::optional<Collective> collectiveOf(mlir::Operation *op);
/// Empty for any op but an exchange.
llvm::SmallVector<Transfer> transfersOf(mlir::Operation *op);

} // namespace dtc::verify
