// What is known, before a program runs, of how its values compare between ranks.
#pragma once

#include "mlir/IR/BuiltinOps.h"

#include <map>

namespace dtc::verify {

/// A set of the axes whose ranks run one program. Data is shard and copy together.
using Axes = uint8_t;

/// The axis as a set, which is empty for the pipeline and for an axis with one rank.
Axes axesOf(mlir::ModuleOp stage, llvm::StringRef axis);

/// Names a way to compute a scalar from states, constants and sums over the stages. Two stages that
/// compute one formula get one value.
using Formula = size_t;
inline constexpr Formula kUnknown = 0;

class Formulas {
public:
  /// `operation` is any list of uniqued pointers and numbers. Unknown if an operand is.
  Formula apply(llvm::ArrayRef<uintptr_t> operation, llvm::ArrayRef<Formula> operands = {});

private:
  std::map<std::pair<std::vector<uintptr_t>, std::vector<Formula>>, Formula> known;
};

struct Fact {
  /// The axes along which ranks may hold different values.
  Axes differs = 0;
  Formula formula = kUnknown;

  auto operator<=>(const Fact &) const = default;
};

using Join = llvm::function_ref<Fact(Fact, Fact)>;

/// Bytes [begin, end) of the buffer that `owner` allocates or declares.
struct Span {
  mlir::Operation *owner = nullptr;
  int64_t begin = 0;
  int64_t end = std::numeric_limits<int64_t>::max();
};

/// A fact for each byte of each buffer. Regions write to layers of their own, so that entering one
/// costs nothing.
class MemoryFacts {
public:
  /// Each fact holds from its offset to the next one.
  using Runs = std::map<int64_t, Fact>;
  using Layer = llvm::DenseMap<mlir::Operation *, Runs>;

  /// What a buffer holds when the function begins.
  void declare(mlir::Operation *owner, Fact fact);

  /// The formula is known only if a single write began where the span does, and covered it.
  Fact read(const Span &span) const;
  /// Replaces the fact of each run in the span. `change` also gets the run's offset in the span.
  void update(const Span &span, llvm::function_ref<Fact(Fact, int64_t)> change);
  void overwrite(const Span &span, Fact fact);

  void beginLayer() { layers.emplace_back(); }
  Layer endLayer() { return layers.pop_back_val(); }
  /// Applies the writes of one layer or the other. Returns whether any fact changed.
  bool applyEither(const Layer &first, const Layer &second, Join join);

private:
  const Runs &runsOf(mlir::Operation *owner) const;
  /// The top layer's runs, with borders at both ends of the span.
  Runs &edit(const Span &span);

  llvm::SmallVector<Layer> layers{Layer()};
};

} // namespace dtc::verify
