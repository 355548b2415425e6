#include "passes/Passes.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_FACTORNORMSPASS
#include "passes/Passes.h.inc"

namespace {

/// The scalar s in `tensor * s`, or null.
Value factorOf(Value product) {
  auto mul = product.getDefiningOp<MulOp>();
  if (!mul)
    return {};
  auto broadcast = mul.getRhs().getDefiningOp<BroadcastOp>();
  const Value factor = broadcast ? broadcast.getInput() : mul.getRhs();
  return rankOf(factor) == 0 && typeOf(factor).getElementType().isF32() ? factor : Value();
}

void factorOut(NormOp norm) {
  const auto factors = llvm::map_to_vector(norm.getInputs(), factorOf);
  if (factors.empty() || !factors.front() || !llvm::all_equal(factors))
    return;
  TermBuilder term(norm.getLoc(), norm);
  const Term bare = term.make<NormOp>(llvm::map_to_vector(
      norm.getInputs(), [](Value product) { return product.getDefiningOp()->getOperand(0); }));
  norm.replaceAllUsesWith(Value(bare * term(factors.front()).apply<AbsOp>()));
  norm.erase();
}

struct FactorNorms : impl::FactorNormsPassBase<FactorNorms> {
  using Base::Base;

  void runOnOperation() override { getOperation().walk(factorOut); }
};

} // namespace
} // namespace dtc
