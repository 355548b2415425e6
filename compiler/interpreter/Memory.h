// One rank's bytes, for modules that have been bufferized.
#pragma once

#include "compiler/interpreter/Tensor.h"
#include "dialects/exec/Exec.h"
#include "dialects/train/Train.h"
#include "passes/analysis/BatchLayout.h"

#include <deque>
#include <span>

namespace dtc::interpreter {

using Buffer = std::span<std::byte>;

/// Where the elements of a view lie, in row-major order.
class Footprint {
public:
  /// Faults if an element would lie outside the buffer.
  Footprint(Buffer buffer, mlir::MemRefType type, int64_t rows);

  Tensor load() const;
  void store(const Tensor &tensor) const;

  bool overlaps(const Footprint &other) const;
  bool overlapsAny(llvm::ArrayRef<Footprint> others) const;
  bool overlapsItself() const;
  bool isContiguous() const;
  /// Whether both have the same elements in the same order.
  bool operator==(const Footprint &other) const;

private:
  int64_t width() const { return train::byteWidth(element); }

  mlir::Type element;
  Shape shape;
  std::vector<std::byte *> addresses;
  /// From the lowest element to the highest.
  Buffer hull;
};

/// Before the memory plan each buffer is an allocation of its own. After it, all lie in one arena.
class Memory {
public:
  /// Places every buffer of the module and writes the constants. The rest is poison.
  Memory(mlir::ModuleOp module, const BatchLayout &layout);

  /// The buffer of an `exec.alloc`, `exec.constant`, `train.state` or `train.input`.
  Buffer bufferOf(mlir::Operation *owner) const { return buffers.at(owner); }

  /// Poisons scratch and input buffers, so that no entry point can lean on an earlier one.
  void forgetScratch();

private:
  Buffer place(mlir::Operation *owner, int64_t bytes, std::optional<int64_t> offset);

  std::optional<std::vector<std::byte>> arena;
  std::deque<std::vector<std::byte>> allocations;
  llvm::DenseMap<mlir::Operation *, Buffer> buffers;
};

} // namespace dtc::interpreter
