#pragma once

#include "compiler/codegen/KernelBuilder.h"
#include "passes/analysis/KernelPlan.h"

namespace dtc::compiler {

inline mlir::Type elementOf(mlir::Value value) { return train::typeOf(value).getElementType(); }

/// Emits a kernel's values on one line of its domain, each when it is first asked for. A target
/// says how to walk along the line, a chunk at a time, and how to reduce it.
class LineValues {
public:
  virtual ~LineValues() = default;

protected:
  /// `line` is unused if the domain has fewer than two axes.
  LineValues(const KernelPlan &plan, KernelBuilder &builder, mlir::Value line);

  /// A value that has one number for this line.
  mlir::Value scalar(mlir::Value value);
  /// The current chunk of a value that has the domain's shape.
  mlir::Value vector(mlir::Value value);

  struct Store {
    size_t view;
    Strided destination;
    mlir::Value value;
  };
  /// The results that have one number for this line, and the current chunk of the whole ones. All
  /// loads must come before any store, since a result may overwrite an argument.
  llvm::SmallVector<Store> scalarResults();
  llvm::SmallVector<Store> vectorResults();

  /// Until `leaveLoop`, what is the same all along the line is emitted here.
  void enterLoop();
  void leaveLoop() { beforeLoop = nullptr; }
  void forgetChunk() { vectors.clear(); }
  /// Gives a reduction along the line its result.
  void define(train::ReduceOp reduce, mlir::Value number) { scalars[reduce] = number; }

  virtual mlir::Value pointerTo(size_t view) = 0;
  /// A member of format::Slot.
  virtual mlir::Value slotField(int64_t index) = 0;
  /// Where the current chunk's lanes lie along the line.
  virtual mlir::Value columns() = 0;
  virtual mlir::Value loadChunk(size_t view, const Strided &source) = 0;
  virtual mlir::Value pointwise(mlir::Operation *op, mlir::ValueRange operands);

  const KernelPlan &plan;

private:
  template <typename Make>
  auto hoisted(Make make);
  mlir::Value startOf(size_t view, mlir::Value tensor);
  Strided lineOf(size_t view, mlir::Value tensor);
  mlir::Value repeated(mlir::Value number);
  mlir::Value computeScalar(mlir::Value value);
  mlir::Value computeVector(mlir::Value value);
  mlir::Value lookUp(train::EmbeddingOp embedding);

  exec::KernelOp kernel;
  KernelBuilder &builder;
  llvm::SmallVector<mlir::Value> coordinates;
  llvm::DenseMap<mlir::Value, mlir::Value> scalars;
  llvm::DenseMap<mlir::Value, mlir::Value> vectors;
  mlir::Operation *beforeLoop = nullptr;
};

} // namespace dtc::compiler
