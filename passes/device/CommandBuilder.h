#pragma once

#include "passes/device/InFlight.h"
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
  /// Waits for any communication that still reads the buffer.
  mlir::Value viewToWrite(const Place &place, mlir::Type tensor);
  void launch(exec::KernelOp kernel, llvm::ArrayRef<Place> inputs, llvm::ArrayRef<Place> outputs);

  /// Starts an all-reduce in place. Several tensors fill one buffer.
  void startReduce(mlir::Operation *op, llvm::ArrayRef<Place> places, mlir::Value nonzeros);
  /// Starts any other `dist` op, on contiguous places.
  void startTransfer(mlir::Operation *op, llvm::ArrayRef<Place> inputs,
                     llvm::ArrayRef<Place> outputs);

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

  /// That of the commands being built.
  std::optional<int64_t> slot;
  InFlight inFlight{*this};

private:
  llvm::SmallVector<mlir::Value> viewsOf(llvm::ArrayRef<Place> places, mlir::TypeRange tensors,
                                         bool write);

  mlir::Block &top;
  KernelTable &kernels;
  Buffers &buffers;
  llvm::DenseMap<std::pair<mlir::Value, mlir::Type>, mlir::Value> views;
};

} // namespace dtc
