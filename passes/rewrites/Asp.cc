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

/// The values that a value can be a copy of, where it comes from a loop or a branch.
SmallVector<Value> sourcesOfJoin(Value value) {
  const auto yielded = [](Region &region, unsigned index) {
    return region.front().back().getOperand(index);
  };
  if (auto carried = dyn_cast<BlockArgument>(value)) {
    auto loop = dyn_cast<WhileOp>(carried.getOwner()->getParentOp());
    if (!loop)
      return {};
    return {loop.getInits()[carried.getArgNumber()],
            yielded(loop.getRegion(), carried.getArgNumber() + 1)};
  }
  const unsigned index = cast<OpResult>(value).getResultNumber();
  if (auto loop = value.getDefiningOp<WhileOp>())
    return {loop.getBody()->getArgument(index)};
  if (auto branch = value.getDefiningOp<IfOp>())
    return {yielded(branch.getThenRegion(), index), yielded(branch.getElseRegion(), index)};
  return {};
}

struct Origins {
  SmallVector<StateAxis> states;
  /// Whether the value can also be something other than a copy of a state.
  bool computed = false;
};

/// The states that a value can be a cast or transposed copy of.
Origins traceToStates(Value start, int64_t startAxis, SymbolTable &symbols) {
  Origins origins;
  SetVector<std::pair<Value, int64_t>> pending;
  pending.insert({start, startAxis});
  for (size_t next = 0; next < pending.size(); ++next) {
    const auto [value, axis] = pending[next];
    SmallVector<Value> sources = sourcesOfJoin(value);
    if (auto copy = value.getDefiningOp<CastOp>())
      sources.push_back(copy.getInput());
    for (const Value source : sources)
      pending.insert({source, axis});

    auto read = value.getDefiningOp<ReadOp>();
    if (auto transpose = value.getDefiningOp<TransposeOp>())
      pending.insert({transpose.getInput(), transpose.getPermutation()[axis]});
    else if (auto state = read ? symbols.lookup<StateOp>(read.getSource()) : StateOp())
      origins.states.push_back({state, axis});
    else if (sources.empty())
      origins.computed = true;
  }
  return origins;
}

/// The weights of linear layers and convolutions that are no embedding's table, each with its first
/// input axis. Evaluation's fragments have the model as written, with nothing saved or recomputed.
SmallVector<StateAxis> findWeights(func::FuncOp eval, SymbolTable &symbols) {
  DenseSet<Operation *> seen;
  SmallVector<StateAxis> weights;
  for (RunOp run : eval.getOps<RunOp>()) {
    Operation *fragment = symbols.lookup(run.getFragment());
    fragment->walk([&](EmbeddingOp op) {
      for (const StateAxis table : traceToStates(op.getTable(), 0, symbols).states)
        seen.insert(table.state);
    });
    fragment->walk([&](Operation *op) {
      if (!isa<LinearOp, ConvolutionOp>(op))
        return;
      auto linear = dyn_cast<LinearOp>(op);
      const Origins origins =
          traceToStates(op->getOperand(1), linear && linear.getInOut() ? 0 : 1, symbols);
      if (origins.computed)
        emitWarning(op->getLoc(), "asp cannot prune this layer's weight, which is computed and not "
                                  "simply a parameter");
      for (const StateAxis weight : origins.states)
        if (seen.insert(weight.state).second)
          weights.push_back(weight);
    });
  }
  return weights;
}

/// The mask of each weight, and of its shadows.
using Masks = DenseMap<Operation *, StateOp>;

StateOp declareMask(SymbolTable &symbols, StateOp weight) {
  Builder builder(weight);
  StateOp mask = declareLike(symbols, weight, "mask");
  mask.setType(cast<RankedTensorType>(weight.getType()).clone(builder.getI1Type()));
  mask.setInitialAttr(builder.getBoolAttr(true));
  return mask;
}

/// A mask starts with no hole, and gets its holes from whatever the weight then is: drawn, loaded
/// or resumed. One that came from a checkpoint has them already, and stays.
Masks prune(func::FuncOp refresh, ArrayRef<StateAxis> weights, MaskKind kind,
            SymbolTable &symbols) {
  TermBuilder term = buildAtEnd(refresh);
  Masks masks;
  SmallVector<std::pair<StateOp, Value>> writes;
  for (auto [weight, inputAxis] : weights) {
    term.setLoc(weight.getLoc());
    const StateOp state = masks[weight] = declareMask(symbols, weight);
    const Term values = term.make<ReadOp>(weight);
    const Term before = term.make<ReadOp>(state);
    const Term hasHoles = before.apply<NotOp>().cast(term.getF32Type()).sumAll() > 0;
    const Term mask = select(hasHoles.broadcast(before.shape(), {}), before,
                             sparsityMask(values, inputAxis, kind));
    writes.append({{weight, select(mask, values, 0)}, {state, mask}});
  }
  // A shadow is a model too, and as sparse.
  const DenseMap<StateOp, Value> written(writes.begin(), writes.end());
  for (StateOp shadow : refresh->getParentOfType<ModuleOp>().getOps<StateOp>())
    if (const StateOp state =
            shadow.isShadow() ? masks.lookup(symbols.lookup(*shadow.getLike())) : StateOp()) {
      masks[shadow] = state;
      term.setLoc(shadow.getLoc());
      writes.emplace_back(shadow, select(term(written.at(state)), term.make<ReadOp>(shadow), 0));
    }
  commit(refresh, writes);
  return masks;
}

void fillMasks(func::FuncOp startup, ArrayRef<StateAxis> weights, const Masks &masks) {
  TermBuilder term = buildAtEnd(startup);
  SmallVector<std::pair<StateOp, Value>> writes;
  for (const StateAxis weight : weights) {
    StateOp mask = masks.at(weight.state);
    writes.emplace_back(mask, term.filled(1, cast<RankedTensorType>(mask.getType())));
  }
  commit(startup, writes);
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
    if (failed(rewrite(getOperation())))
      signalPassFailure();
  }

  LogicalResult rewrite(ModuleOp module) {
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
    const auto eval = findFunction(module, kEvalFunction);
    if (failed(startup) || failed(eval))
      return failure();

    SymbolTable symbols(module);
    SmallVector<StateAxis> weights = findWeights(*eval, symbols);
    llvm::erase_if(weights, [&](StateAxis weight) {
      return isExcluded(weight.state, exclude) ||
             cast<ShapedType>(weight.state.getType()).getDimSize(weight.axis) < kMinInputSize;
    });
    if (weights.empty()) {
      emitWarning(module.getLoc(),
                  "asp prunes nothing: it takes the weights of linear layers and convolutions that "
                  "have 4 or more inputs, and are neither excluded nor tied to an embedding");
      return success();
    }
    auto refresh = symbols.lookup<func::FuncOp>(kRefreshFunction);
    if (refresh)
      return emitError(module.getLoc(), "dtc-asp runs once, before dtc-store-low-parameters");
    refresh = addFunction(symbols, kRefreshFunction, module.getLoc());
    const Masks masks = prune(refresh, weights, *kind, symbols);
    fillMasks(*startup, weights, masks);
    for (const func::FuncOp entry : entryPoints(module))
      if (entry != *startup && entry != refresh)
        maskWrites(entry, masks, symbols);
    return success();
  }
};

} // namespace
} // namespace dtc
