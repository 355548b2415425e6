#include "passes/Passes.h"
#include "passes/support/Functions.h"
#include "passes/support/Keys.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_KEYRANDOMNESSPASS
#include "passes/Passes.h.inc"

namespace {

struct KeyRandomness : impl::KeyRandomnessPassBase<KeyRandomness> {
  using Base::Base;

  void runOnOperation() override {
    auto model = findFunction(getOperation(), kModelFunction);
    if (failed(model))
      return signalPassFailure();
    SmallVector<Stochastic> ops;
    model->walk([&](Stochastic op) {
      if (op.getRate() > 0)
        ops.push_back(op);
    });
    if (ops.empty())
      return;

    // One vector of keys, so that no op's number is baked into a kernel and layers share kernels.
    SymbolTable symbols(getOperation());
    TermBuilder term(model->getLoc(), &model->front().front());
    const Term step = term.make<ReadOp>(stepCounter(symbols));
    const Term stepKey = deriveKey(term.integers(trainingKey(seed)).at(0), step);
    const Term keys = deriveKey(stepKey, term.iota(std::ssize(ops), 0));
    for (auto [number, op] : llvm::enumerate(ops)) {
      term.setInsertionPoint(op);
      op.getRandomKeyMutable().assign(Value(keys.at(static_cast<int64_t>(number))));
    }
  }
};

} // namespace
} // namespace dtc
