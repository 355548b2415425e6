#include "passes/Passes.h"
#include "passes/support/Regions.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_DECOMPOSEPASS
#include "passes/Passes.h.inc"

namespace {

/// Returns where to go on: at the op's replacements, which may decompose in turn.
Block::iterator decompose(Operation &op) {
  Block *block = op.getBlock();
  Operation *previous = op.getPrevNode();
  auto decomposable = dyn_cast<Decomposable>(op);
  TermBuilder term(op.getLoc(), &op);
  const Terms replacements = decomposable ? decomposable.decompose(term) : Terms();
  if (replacements.empty())
    return std::next(op.getIterator());
  op.replaceAllUsesWith(llvm::to_vector_of<Value>(replacements));
  op.erase();
  return previous ? std::next(previous->getIterator()) : block->begin();
}

struct Decompose : impl::DecomposePassBase<Decompose> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (module->hasAttr(dist::kPlacedAttr)) {
      emitError(module.getLoc(), "types still have placements: run dtc-localize first");
      return signalPassFailure();
    }
    for (auto function : module.getOps<func::FuncOp>())
      if (!function.isExternal())
        for (Block *block : blocksWithin(function.front()))
          for (auto next = block->begin(); next != block->end();)
            next = decompose(*next);
  }
};

} // namespace
} // namespace dtc
