#include "compiler/interpreter/checks/Checks.h"
#include "compiler/interpreter/checks/Harness.h"

using namespace mlir;

namespace dtc::interpreter {

#define GEN_PASS_DEF_INTERPRETPASS
#include "compiler/interpreter/checks/Checks.h.inc"

namespace {

void print(const Twine &when, const Report &report,
           function_ref<std::string(size_t)> nameOfHolder) {
  for (auto [holder, values] : llvm::enumerate(report)) {
    for (const auto &[name, value] : values) {
      llvm::outs() << when;
      if (report.size() > 1)
        llvm::outs() << ", " << nameOfHolder(holder);
      llvm::outs() << ": " << name << " = " << value << '\n';
    }
  }
  llvm::outs().flush();
}

struct InterpretPass : impl::InterpretPassBase<InterpretPass> {
  using Base::Base;

  void runOnOperation() override {
    OwningOpRef<ModuleOp> module = prepare();
    if (!module || failed(interpret(*module)))
      signalPassFailure();
  }

  OwningOpRef<ModuleOp> prepare() {
    OwningOpRef<ModuleOp> module = getOperation().clone();
    int64_t batchSize = std::max(rows.getValue(), 1U);
    // A plain function needs no step around it.
    if (!function.empty() && !batchSizeOf(*module))
      for (ModuleOp stage : dist::stagesOf(*module))
        stage->setAttr(train::kBatchSizeAttr, Builder(stage).getI64IntegerAttr(batchSize));
    return runnableCopy(*module, batchSize);
  }

  LogicalResult interpret(ModuleOp module) {
    std::unique_ptr<Interpreter> machine = Interpreter::create(module);
    if (!machine || failed(startUp(*machine, module)))
      return failure();
    int64_t batchRows = rows != 0 ? rows : *batchSizeOf(module);
    auto call = [&](const Twine &when, StringRef name, uint64_t batchSeed) {
      FailureOr<Report> results = machine->run(name, synthesizeBatch(module, batchRows, batchSeed));
      if (failed(results))
        return failure();
      print(when, *results, [](size_t rank) { return "rank " + std::to_string(rank); });
      FailureOr<Report> states = printStates ? machine->readStates() : Report();
      if (failed(states))
        return failure();
      print(when, *states, [&](size_t replica) { return nameOfReplica(machine->mesh(), replica); });
      return success();
    };

    if (!function.empty())
      return call(function.getValue(), function, seed);
    for (unsigned step = 0; step < steps; ++step)
      if (failed(call("step " + Twine(step + 1), train::kStepFunction, seed + step)))
        return failure();
    return failure(machine->has(train::kFinishFunction) &&
                   failed(call("finish", train::kFinishFunction, seed)));
  }
};

} // namespace
} // namespace dtc::interpreter
