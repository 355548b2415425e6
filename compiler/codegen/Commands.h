#pragma once

#include "compiler/codegen/Addresses.h"
#include "compiler/codegen/HostCode.h"
#include "passes/analysis/KernelPlan.h"

namespace dtc::compiler {

/// Turns entry points into command lists, and generates the kernels that those launch.
class CommandEmitter {
public:
  /// Kernels' scratch memory starts at `scratchOffset` in the arena.
  CommandEmitter(mlir::ModuleOp module, int64_t maxRows, uint64_t scratchOffset)
      : addresses(module), code(module.getLoc()), maxRows(maxRows), scratchOffset(scratchOffset) {}

  std::unique_ptr<format::EntryPointT> emit(mlir::func::FuncOp entry);

  /// Compiles the kernels, and points the launches of all emitted entry points at them.
  mlir::FailureOr<format::CodeT> link();

private:
  /// A kernel on views with particular strides.
  struct Variant {
    KernelPlan plan;
    int64_t task = 0;
    int64_t finish = -1;
  };

  using Commands = std::vector<std::unique_ptr<format::CommandT>>;

  Commands describe(mlir::Block &block);
  std::optional<format::OperationUnion> describe(mlir::Operation *op);
  format::SweepT describeSweep(llvm::ArrayRef<exec::LaunchOp> launches);
  const Variant &variantOf(exec::LaunchOp launch);

  Addresses addresses;
  HostCode code;
  int64_t maxRows;
  uint64_t scratchOffset;
  std::map<std::pair<mlir::Operation *, train::Shape>, Variant> variants;
  /// These hold function numbers until `link`.
  std::vector<format::LaunchT *> unlinked;
  llvm::DenseMap<mlir::Value, int> tickets;
};

} // namespace dtc::compiler
