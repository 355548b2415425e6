#include "passes/Passes.h"
#include "passes/support/Functions.h"
#include "passes/support/Keys.h"
#include "passes/support/Regions.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_KEYRANDOMNESSPASS
#include "passes/Passes.h.inc"

namespace {

/// Mixes the number of the trip into the key of each op, for each loop around it.
void keyByTrip(ArrayRef<Stochastic> ops) {
  // By the loop's body, which outlives the loop.
  DenseMap<Block *, Value> counters;
  for (Stochastic op : ops) {
    for (auto loop = op->getParentOfType<WhileOp>(); loop;
         loop = loop->getParentOfType<WhileOp>()) {
      Value &trip = counters[loop.getBody()];
      if (!trip) {
        TermBuilder before(loop.getLoc(), loop);
        loop = carryMore(loop, Value(before.scalar(0, before.getI64Type())),
                         [&](TermBuilder &term, ValueRange current) {
                           trip = current.front();
                           return SmallVector<Value>{term(trip) + 1};
                         });
      }
      TermBuilder term(op.getLoc(), op);
      MutableOperandRange key = op.getRandomKeyMutable();
      key.assign(Value(deriveKey(term(key[0].get()), term(trip))));
    }
  }
}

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
    keyByTrip(ops);
  }
};

} // namespace
} // namespace dtc
