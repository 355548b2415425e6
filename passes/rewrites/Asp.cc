#include "passes/Passes.h"
#include "passes/rewrites/Masks.h"
#include "passes/support/StepEditor.h"
#include "passes/support/StepParts.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_ASPPASS
#include "passes/Passes.h.inc"

namespace {

constexpr int64_t kMinInputSize = 4;

/// One axis of a state.
struct StateAxis {
  StateOp state;
  int64_t axis = 0;
};

/// The state that a value is a cast or transposed copy of. `state` is null if there is none.
StateAxis traceToState(Value value, int64_t axis, SymbolTable &symbols) {
  if (auto carried = dyn_cast<BlockArgument>(value)) {
    auto loop = dyn_cast<WhileOp>(carried.getOwner()->getParentOp());
    return loop ? traceToState(loop.getInits()[carried.getArgNumber()], axis, symbols)
                : StateAxis();
  }
  return TypeSwitch<Operation *, StateAxis>(value.getDefiningOp())
      .Case([&](ReadOp read) { return StateAxis{symbols.lookup<StateOp>(read.getSource()), axis}; })
      .Case<CastOp, BarrierOp>(
          [&](auto copy) { return traceToState(copy.getInput(), axis, symbols); })
      .Case([&](TransposeOp transpose) {
        return traceToState(transpose.getInput(), transpose.getPermutation()[axis], symbols);
      })
      .Default([](Operation *) { return StateAxis(); });
}

/// The weights of linear layers that are no embedding's table, each with its first input axis.
SmallVector<StateAxis> findLinearWeights(ModuleOp module, SymbolTable &symbols) {
  DenseSet<Operation *> seen{nullptr};
  module.walk([&](EmbeddingOp op) { seen.insert(traceToState(op.getTable(), 0, symbols).state); });
  SmallVector<StateAxis> weights;
  module.walk([&](LinearOp op) {
    const StateAxis weight = traceToState(op.getWeight(), op.getInOut() ? 0 : 1, symbols);
    if (seen.insert(weight.state).second)
      weights.push_back(weight);
  });
  return weights;
}

/// Each weight's mask.
using Masks = DenseMap<Operation *, StateOp>;

StateOp declareMask(SymbolTable &symbols, StateOp weight) {
  Builder builder(weight);
  StateOp mask = declareLike(symbols, weight, "mask");
  mask.setType(cast<RankedTensorType>(weight.getType()).clone(builder.getI1Type()));
  mask.setInitialAttr(builder.getBoolAttr(true));
  return mask;
}

/// Computes the masks, and prunes the weights as they are made or loaded.
Masks pruneAtStartup(func::FuncOp startup, ArrayRef<StateAxis> weights, MaskKind kind,
                     SymbolTable &symbols) {
  DenseMap<Operation *, OpOperand *> initialValues;
  for (auto [state, value] : writesOf(startup, symbols))
    initialValues[state] = value;

  Masks masks;
  SmallVector<std::pair<StateOp, Value>> writes;
  for (auto [weight, inputAxis] : weights) {
    TermBuilder term = buildAtEnd(startup);
    term.setLoc(weight.getLoc());
    OpOperand *initial = initialValues.lookup(weight);
    // Right away, so that only one dense weight exists at a time.
    if (initial)
      term.setInsertionPointAfterValue(initial->get());
    const Term dense = initial ? term(initial->get()) : term.make<ReadOp>(weight);
    const Term mask = sparsityMask(dense, inputAxis, kind);
    const Value pruned = select(mask, dense, 0);
    if (initial)
      initial->set(pruned);
    else
      writes.emplace_back(weight, pruned);
    masks[weight] = declareMask(symbols, weight);
    writes.emplace_back(masks[weight], mask);
  }
  commit(startup, writes);
  return masks;
}

void maskWrites(func::FuncOp entry, const Masks &masks, SymbolTable &symbols) {
  TermBuilder term = buildAtEnd(entry);
  for (auto [state, value] : writesOf(entry, symbols))
    if (const StateOp mask = masks.lookup(state)) {
      term.setLoc(state.getLoc());
      value->set(select(term.make<ReadOp>(mask), term(value->get()), 0));
    }
}

struct Asp : impl::AspPassBase<Asp> {
  using Base::Base;

  void runOnOperation() override {
    warnOfIdleExclusions(getOperation(), exclude);
    if (failed(prune(getOperation())))
      signalPassFailure();
  }

  LogicalResult prune(ModuleOp module) {
    const auto kind = llvm::StringSwitch<std::optional<MaskKind>>(mask)
                          .Case("mask_1d", MaskKind::Groups)
                          .Case("mask_2d_greedy", MaskKind::GreedyBlocks)
                          .Case("mask_2d_best", MaskKind::BestBlocks)
                          .Default(std::nullopt);
    if (!kind)
      return emitError(module.getLoc())
             << "asp's mask is mask_1d, mask_2d_greedy or mask_2d_best, not '" << mask.getValue()
             << "'";
    const auto startup = findFunction(module, kStartupFunction);
    if (failed(startup))
      return failure();

    SymbolTable symbols(module);
    SmallVector<StateAxis> weights = findLinearWeights(module, symbols);
    llvm::erase_if(weights, [&](StateAxis weight) {
      return isExcluded(weight.state, exclude) ||
             cast<ShapedType>(weight.state.getType()).getDimSize(weight.axis) < kMinInputSize;
    });
    if (weights.empty()) {
      emitWarning(module.getLoc(),
                  "asp prunes nothing: it takes the weights of linear layers that "
                  "have 4 or more inputs, and are neither excluded nor tied to an embedding");
      return success();
    }
    const Masks masks = pruneAtStartup(*startup, weights, *kind, symbols);
    for (const func::FuncOp entry : entryPoints(module))
      if (entry != *startup)
        maskWrites(entry, masks, symbols);
    return success();
  }
};

} // namespace
} // namespace dtc
