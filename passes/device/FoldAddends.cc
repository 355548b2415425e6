#include "passes/Passes.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_FOLDADDENDSPASS
#include "passes/Passes.h.inc"

namespace {

/// The operand that a matmul or scatter adds its own result to. It is empty for a plain matmul.
std::optional<MutableOperandRange> addendOf(Operation *op) {
  if (auto matmul = dyn_cast_or_null<MatmulOp>(op))
    return matmul.getAddendMutable();
  if (auto scatter = dyn_cast_or_null<ScatterAddOp>(op))
    return MutableOperandRange(scatter.getTableMutable());
  return std::nullopt;
}

bool startsFromZero(const MutableOperandRange &addend) {
  return addend.empty() || isZeros(addend[0].get());
}

/// Makes the chain of matmuls and scatters that computes a term start from the running sum.
void fold(AccumulateOp accumulate) {
  for (Value link = accumulate.getTerm(); link.hasOneUse();) {
    auto addend = addendOf(link.getDefiningOp());
    if (!addend || !isa<BlockArgument>(accumulate.getSum()))
      return;
    if (startsFromZero(*addend)) {
      addend->assign(Value(accumulate.getSum()));
      accumulate.replaceAllUsesWith(Value(accumulate.getTerm()));
      return accumulate.erase();
    }
    link = (*addend)[0].get();
  }
}

/// Only scatters: they occur only in gradients. Folding a forward matmul would round differently
/// according to which values are saved, and so recomputation would change bits.
void fold(AddOp add) {
  for (auto [sum, term] : {std::pair<Value, Value>(add.getLhs(), add.getRhs()),
                           std::pair<Value, Value>(add.getRhs(), add.getLhs())}) {
    auto scatter = term.getDefiningOp<ScatterAddOp>();
    if (!scatter || !term.hasOneUse() || !isZeros(scatter.getTable()) ||
        scatter->getBlock() != add->getBlock())
      continue;
    scatter->moveBefore(add);
    scatter.getTableMutable().assign(sum);
    add.replaceAllUsesWith(term);
    return add.erase();
  }
}

struct FoldAddends : impl::FoldAddendsPassBase<FoldAddends> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([](AddOp add) { fold(add); });
    getOperation().walk([](AccumulateOp accumulate) { fold(accumulate); });
  }
};

} // namespace
} // namespace dtc
