#include "compiler/interpreter/Batch.h"

#include "dialects/dist/Dist.h"
#include "runtime/format/Random.h"

#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace dtc::interpreter {
namespace {

constexpr int64_t kUnboundedLimit = 3;
constexpr uint64_t kOneIgnoredIn = 5;

/// One of 2^24 numbers in [-1, 1), all exact in fp32.
double drawReal(uint64_t bits) { return (static_cast<double>(bits >> 40) * 0x1p-23) - 1; }

/// An index that satisfies every bound on its place in the row.
int64_t drawIndex(uint64_t bits, train::InputOp input, int64_t place) {
  std::optional<int64_t> limit;
  bool ignorable = true;
  if (ArrayAttr bounds = input.getBoundsAttr()) {
    for (train::IndexBoundAttr bound : bounds.getAsRange<train::IndexBoundAttr>()) {
      if (place < bound.getBegin() || place >= bound.getEnd())
        continue;
      limit = std::min(limit.value_or(bound.getLimit()), bound.getLimit());
      ignorable &= bound.getIgnorable();
    }
  }
  if (limit && ignorable && bits % kOneIgnoredIn == 0)
    return train::kIgnoredLabel;
  return static_cast<int64_t>(bits >> 8) % limit.value_or(kUnboundedLimit);
}

Tensor synthesizeInput(train::InputOp input, int64_t rows, uint64_t seed) {
  auto type = cast<ShapedType>(input.getType());
  int64_t width = train::countElements(type.getShape());
  uint64_t key = random::deriveKey(llvm::xxh3_64bits(input.getSymName()), seed);
  Tensor result(type.getElementType(), withRows(type.getShape(), rows));
  for (auto [i, element] : llvm::enumerate(result.elements)) {
    uint64_t bits = random::deriveKey(key, i);
    element = result.isFloat() ? Element(drawReal(bits))
                               : Element(drawIndex(bits, input, static_cast<int64_t>(i) % width));
  }
  return result;
}

} // namespace

Batch synthesizeBatch(ModuleOp module, int64_t rows, uint64_t seed) {
  Batch batch{.rows = rows};
  for (ModuleOp stage : dist::stagesOf(module))
    for (train::InputOp input : stage.getOps<train::InputOp>())
      batch.inputs.try_emplace(input.getSymName(), synthesizeInput(input, rows, seed));
  return batch;
}

Tensor synthesizeState(train::StateOp state) {
  auto type = cast<ShapedType>(state.getType());
  uint64_t key = llvm::xxh3_64bits(state.getSymName());
  Tensor result(type.getElementType(), state.getWholeShape());
  for (auto [i, element] : llvm::enumerate(result.elements)) {
    uint64_t bits = random::deriveKey(key, i);
    element =
        result.isFloat() ? Element(roundTo(result.type, drawReal(bits) / 2)) : Element(bits % 2);
  }
  return result;
}

} // namespace dtc::interpreter
