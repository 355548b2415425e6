#pragma once

#include "passes/device/KernelTable.h"
#include "passes/device/Places.h"

#include "mlir/IR/Builders.h"

namespace dtc {

/// Builds commands on places, and the views that they need.
class CommandBuilder : public mlir::ImplicitLocOpBuilder {
public:
  CommandBuilder(mlir::Block &commands, KernelTable &kernels, Buffers &buffers)
      : ImplicitLocOpBuilder(commands.getParentOp()->getLoc(), &commands, commands.end()),
        top(commands), kernels(kernels), buffers(buffers) {}

  mlir::Value view(const Place &place, mlir::Type tensor);
  void launch(exec::KernelOp kernel, llvm::ArrayRef<Place> inputs, llvm::ArrayRef<Place> outputs);

  struct Move {
    mlir::Value value;
    Place from;
    Place to;

    bool isNeeded() const;
  };
  /// Returns where the value went.
  Place copy(const Move &move);
  /// As if all were read before any is written.
  void copyAtOnce(llvm::SmallVector<Move> moves);

  /// That of the launches being built.
  std::optional<int64_t> slot;

private:
  mlir::Block &top;
  KernelTable &kernels;
  Buffers &buffers;
  llvm::DenseMap<std::pair<mlir::Value, mlir::Type>, mlir::Value> views;
};

} // namespace dtc
