#include "passes/precision/Widening.h"

#include "passes/Passes.h"
#include "passes/precision/Casts.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_WIDENPASS
#include "passes/Passes.h.inc"

namespace {

/// Costly ops end as library calls, which take 16-bit floats as they are.
bool needsWidening(Operation *op) {
  return (op->hasTrait<Pointwise>() || isa<Decomposable, EmbeddingOp>(op)) &&
         !isa<CastOp, Costly>(op) && llvm::any_of(op->getOperands(), isLow);
}

Value widened(TermBuilder &term, Value value) {
  return isLow(value) ? convert(term(value), term.getF32Type()) : value;
}

Operation *cloneInFloat32(TermBuilder &term, Operation *op) {
  const auto operands =
      llvm::map_to_vector(op->getOperands(), [&](Value operand) { return widened(term, operand); });
  Operation *wide = term.clone(*op);
  wide->setOperands(operands);
  for (Value result : wide->getResults())
    if (isLow(result))
      result.setType(typeOf(result).clone(term.getF32Type()));
  return wide;
}

struct Widen : impl::WidenPassBase<Widen> {
  using Base::Base;

  void runOnOperation() override {
    // Casts would hide the sums that are really concatenations.
    PatternRewriter rewriter(&getContext());
    getOperation().walk([&](AddOp add) {
      rewriter.setInsertionPoint(add);
      if (isLow(add))
        (void)AddOp::canonicalize(add, rewriter);
    });
    getOperation().walk([](Operation *op) { widen(op); });
  }
};

} // namespace

Operation *widen(Operation *op) {
  if (!needsWidening(op))
    return op;
  TermBuilder term(op->getLoc(), op);
  Operation *wide = cloneInFloat32(term, op);
  for (auto [result, exact] : llvm::zip(op->getResults(), wide->getResults()))
    result.replaceAllUsesWith(term(exact).cast(typeOf(result).getElementType()));
  op->erase();
  return wide;
}

Terms differentiateWidened(Differentiable op, Term gradient) {
  if (!needsWidening(op))
    return op.differentiate(gradient);
  TermBuilder &term = gradient.builder();
  const auto results =
      llvm::map_to_vector(op->getResults(), [&](Value result) { return widened(term, result); });
  Operation *wide = cloneInFloat32(term, op);
  Terms shares = cast<Differentiable>(wide).differentiate(term(widened(term, gradient)));
  wide->replaceAllUsesWith(results);
  wide->erase();
  for (auto [share, operand] : llvm::zip(shares, op->getOperands()))
    if (share)
      share = convert(share, typeOf(operand).getElementType());
  return shares;
}

} // namespace dtc
