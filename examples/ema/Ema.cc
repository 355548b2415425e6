// A pass plugin that keeps an exponential moving average of each trained parameter. It works on the
// step of one device. dtc then splits, saves, resumes and exports the averages, under any strategy.

#include "passes/Plugin.h"

using namespace mlir;
using namespace dtc;
using namespace dtc::train;

namespace {

struct Ema : PassWrapper<Ema, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Ema)

  Ema() = default;
  /// Options cannot be copied. MLIR sets those of a clone itself.
  Ema(const Ema &other) : PassWrapper(other) {}

  StringRef getArgument() const override { return "ema"; }
  StringRef getDescription() const override { return "Keeps a moving average of the parameters"; }

  void runOnOperation() override {
    if (failed(addAverages(getOperation())))
      signalPassFailure();
  }

  LogicalResult addAverages(ModuleOp module) {
    if (!(decay >= 0 && decay < 1))
      return emitError(module.getLoc(), "decay must be at least 0 and below 1");
    if (name.empty())
      return emitError(module.getLoc(), "name cannot be empty");
    SymbolTable symbols(module);
    auto step = symbols.lookup<func::FuncOp>(kStepFunction);
    if (!step || symbols.lookup(kStartupFunction))
      return emitError(module.getLoc(), "ema belongs in the step phase: --pass step:ema");

    // The step ends by committing each parameter's new value. The averages join that commit.
    TermBuilder term = buildAtEnd(step);
    SmallVector<std::pair<StateOp, Value>> averages;
    for (auto [parameter, updated] : writesOf(step, symbols)) {
      if (parameter.getRole() != Role::Parameter)
        continue;
      if (symbols.lookup((parameter.getSymName() + ":" + name).str()))
        return emitError(parameter.getLoc())
               << "'" << parameter.getSymName() << "' already has the state '" << name
               << "'; give this one another name";
      term.setLoc(parameter.getLoc());
      const StateOp state = declareShadow(symbols, parameter, name);
      const Term average = term.make<ReadOp>(state);
      averages.emplace_back(state, average + (1 - decay) * (term(updated->get()) - average));
    }
    if (averages.empty())
      return emitError(step.getLoc(), "@step updates no parameter, so there is nothing to average");
    commit(step, averages);
    return success();
  }

  Option<double> decay{*this, "decay", llvm::cl::desc("The share of the average that a step keeps"),
                       llvm::cl::init(0.999)};
  Option<std::string> name{*this, "name",
                           llvm::cl::desc("The state's name, for dtc export --state"),
                           llvm::cl::init("ema")};
};

} // namespace

extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "ema", "1", [] { PassRegistration<Ema>(); }};
}
