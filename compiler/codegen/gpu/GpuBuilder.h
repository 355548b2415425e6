#pragma once

#include "compiler/codegen/KernelBuilder.h"
#include "dialects/train/Train.h"

#include "mlir/IR/BuiltinOps.h"

namespace dtc::compiler {

/// Neighbouring elements of a line, in one thread.
struct Pack {
  /// Of the first element. A pack beyond the line gets another's, so that loads need no guard.
  mlir::Value column;
  /// Whether it lies within the domain, or null if it surely does.
  mlir::Value exists;
};

/// Threads, shared memory and packed accesses, in NVVM's intrinsics.
class GpuBuilder : public KernelBuilder {
public:
  using KernelBuilder::KernelBuilder;
  using KernelBuilder::load;
  using KernelBuilder::store;

  /// Gives the module the shared memory that its kernels use.
  static void declareShared(mlir::ModuleOp module);

  mlir::Value thread();
  mlir::Value block();
  /// Of a team of this size, all of whose warps must come here with the rest of their block.
  void synchronize(int64_t teamSize);

  mlir::Value less(mlir::Value lhs, mlir::Value rhs);
  mlir::Value minimum(mlir::Value lhs, mlir::Value rhs);
  mlir::Value subtract(mlir::Value lhs, mlir::Value rhs);
  // A null condition is true.
  mlir::Value both(mlir::Value lhs, mlir::Value rhs);
  mlir::Value choose(mlir::Value condition, mlir::Value ifTrue, mlir::Value otherwise);
  void when(mlir::Value condition, llvm::function_ref<void()> body);

  mlir::Type globalPointerType();
  mlir::Value toGlobalPointer(mlir::Value address);
  /// Reads an i64 that nothing writes while the kernel runs.
  mlir::Value loadConstant(mlir::Value pointer, mlir::Value index);
  /// One of kGpuFinishThreads places in shared memory, each with room for any element.
  mlir::Value sharedSlot(mlir::Value index);

  /// The packs make one vector. `alignment` is that of the line's start, in bytes.
  mlir::Value load(const Strided &line, int64_t alignment, llvm::ArrayRef<Pack> packs);
  void store(const Strided &line, int64_t alignment, llvm::ArrayRef<Pack> packs,
             mlir::Value vector);
  Values unpack(mlir::Value vector);
  mlir::Value pack(mlir::ValueRange elements);

  /// Combines each value over each team, in a fixed order, and gives all its threads the result.
  Values reduceOverTeams(llvm::ArrayRef<train::Reduction> kinds, mlir::ValueRange values,
                         int64_t teamSize);

private:
  mlir::Value callIntrinsic(llvm::StringRef name, mlir::Type result, mlir::ValueRange operands);
  mlir::Value exchange(mlir::Value value, int64_t laneMask);
  void reduceOverWarps(llvm::ArrayRef<train::Reduction> kinds,
                       llvm::MutableArrayRef<mlir::Value> values, int64_t teamSize);

  /// A run of a pack that one instruction moves.
  struct Access {
    mlir::Value pointer;
    int64_t count;
    unsigned bytes;
  };
  llvm::SmallVector<Access> accessesOf(const Strided &line, int64_t alignment, const Pack &pack,
                                       int64_t packSize);
};

} // namespace dtc::compiler
