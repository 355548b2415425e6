#include "passes/partition/ParameterSplits.h"
#include "passes/partition/Partitioner.h"
#include "passes/partition/Passes.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_TENSORPARALLELPASS
#include "passes/partition/Partition.h.inc"

namespace {

constexpr int64_t kMaxRanks = int64_t{1} << 20;

/// A head is never cut, and a query head stays with its key and value.
LogicalResult checkHeads(AttentionOp attention, int64_t ranks) {
  const int64_t heads = shapeOf(attention.getQuery())[2];
  const int64_t keyHeads = shapeOf(attention.getKey())[2];
  if (keyHeads % ranks == 0)
    return success();
  auto error = emitError(attention.getLoc()) << heads << " query heads and " << keyHeads
                                             << " key/value heads do not divide among " << ranks
                                             << " ranks; parallel.tensor can be 1";
  for (const int64_t divisor :
       llvm::seq_inclusive<int64_t>(2, std::max<int64_t>(2, std::min(keyHeads, kMaxRanks))))
    if (keyHeads % divisor == 0)
      error << (divisor == keyHeads ? " or " : ", ") << divisor;
  return error;
}

struct TensorParallel : impl::TensorParallelPassBase<TensorParallel> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(checkPreconditions(module)))
      return signalPassFailure();
    if (ranks == 1)
      return;

    for (const auto function : module.getOps<func::FuncOp>())
      decomposeOpsWithoutRules(function);
    SymbolTable symbols(module);
    const ParameterSplits splits = findParameterSplits(symbols, ranks);
    if (llvm::none_of(llvm::make_second_range(splits),
                      [](auto split) { return split.has_value(); }))
      emitWarning(module.getLoc()) << "no parameter is split, so all " << ranks.getValue()
                                   << " tensor ranks do the same work; see model.split";

    Partitioner partitioner(symbols,
                            {.axis = dist::kTensorAxis, .ranks = ranks, .sequence = sequence});
    for (const StateOp state : module.getOps<StateOp>())
      if (const std::optional<Split> split = splits.lookup(parameterOf(state, symbols)))
        partitioner.split(state, *split);
    partitioner.run();
    reportGathers(module);
  }

  LogicalResult checkPreconditions(ModuleOp module) {
    if (ranks < 1 || ranks > kMaxRanks)
      return emitError(module.getLoc()) << "parallel.tensor must lie between 1 and " << kMaxRanks;
    if (!module.lookupSymbol(kStartupFunction) || module->hasAttr(kMicroBatchSizeAttr) ||
        module->hasAttr(dist::kMeshAttr))
      return emitError(module.getLoc(), "dtc-tensor-parallel runs once, on a whole serial step");
    return failure(module.walk([&](AttentionOp op) -> WalkResult { return checkHeads(op, ranks); })
                       .wasInterrupted());
  }

  /// Once for each of the model's ops, whose gradient and evaluation share its location.
  void reportGathers(ModuleOp module) const {
    DenseSet<Location> reported;
    module.walk([&](dist::AllGatherOp gather) {
      const Value piece = gather.getInputs().front();
      const Split split = *dist::splitOf(piece.getType());
      if (gather->getParentOfType<func::FuncOp>().isPublic() ||
          (sequence && split == sequenceSplitOf(piece)) || !reported.insert(gather.getLoc()).second)
        return;
      emitRemark(gather.getLoc()) << "all tensor ranks gather a " << gather.getType(0)
                                  << " here, since this cannot use it split along dimension "
                                  << split.dimension;
    });
  }
};

} // namespace
} // namespace dtc
