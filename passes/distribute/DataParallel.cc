#include "passes/Passes.h"
#include "passes/support/Functions.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_DATAPARALLELPASS
#include "passes/Passes.h.inc"

namespace {

using dist::kDataAxis;
using dist::Kind;

constexpr int64_t kMaxReplicas = int64_t{1} << 20;

bool isVarying(Value value) { return dist::kindOn(value.getType(), kDataAxis) == Kind::Varying; }

/// Whatever depends on the micro-batch differs between replicas.
void propagate(func::FuncOp fragment, TypeRange arguments) {
  for (auto [argument, type] : llvm::zip(fragment.getArguments(), arguments))
    argument.setType(type);
  for (Operation &op : fragment.front()) {
    const bool inherits = isa<RowsOp>(op) || llvm::any_of(op.getOperands(), isVarying);
    for (Value result : op.getResults())
      if (inherits || hasRows(shapeOf(result)))
        result.setType(dist::placedOn(result.getType(), kDataAxis, Kind::Varying));
  }
  updateType(fragment);
}

void completeAcrossReplicas(TotalOp total) {
  const Type whole = total.getType();
  total.getResult().setType(total.getInput().getType());
  ImplicitLocOpBuilder builder(total.getLoc(), total->getNextNode());
  auto partial = builder.create<dist::AsPartialOp>(dist::placedOn(whole, kDataAxis, Kind::Partial),
                                                   kDataAxis, total);
  auto sum = builder.create<dist::AllReduceOp>(whole, kDataAxis, partial.getResult());
  total.getResult().replaceAllUsesExcept(sum.getResult(0), partial);
}

struct DataParallel : impl::DataParallelPassBase<DataParallel> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(checkPreconditions(module)))
      return signalPassFailure();
    if (replicas == 1)
      return;

    Builder builder(module);
    module->setAttr(dist::kMeshAttr, builder.getDictionaryAttr(NamedAttribute(
                                         kDataAxis, builder.getI64IntegerAttr(replicas))));
    for (InputOp input : module.getOps<InputOp>())
      input.setType(dist::placedOn(input.getType(), kDataAxis, Kind::Varying));

    SymbolTable symbols(module);
    for (func::FuncOp entry : entryPoints(module)) {
      for (RunOp run : entry.getOps<RunOp>()) {
        auto fragment = symbols.lookup<func::FuncOp>(run.getFragment());
        propagate(fragment, run.getOperandTypes());
        for (auto [result, type] : llvm::zip(run.getResults(), fragment.getResultTypes()))
          result.setType(type);
      }
      for (const TotalOp total : entry.getOps<TotalOp>())
        completeAcrossReplicas(total);
    }
  }

  LogicalResult checkPreconditions(ModuleOp module) {
    if (replicas < 1 || replicas > kMaxReplicas)
      return emitError(module.getLoc()) << "parallel.data must lie between 1 and " << kMaxReplicas;
    if (!module->hasAttr(kBatchSizeAttr) || module->hasAttr(kMicroBatchSizeAttr) ||
        module->hasAttr(dist::kMeshAttr))
      return emitError(module.getLoc(), "dtc-data-parallel runs once, between dtc-build-step and "
                                        "dtc-schedule-micro-batches");
    return success();
  }
};

} // namespace
} // namespace dtc
