#ifndef DTC_RECOMPUTE_TD
#define DTC_RECOMPUTE_TD

include "passes/PassBase.td"

def RecomputePass : Dtc_Pass<"recompute"> {
  let summary = "Makes backward compute values again, so that forward need not keep them";
  let description = [{
    Runs right after `dtc-autodiff`. Checkpoints, which default to every layer's output, cut forward
    into segments. Backward is handed what crosses a cut or follows the last one, and recomputes the
    rest as late as it can, between barriers. No bit changes.

    With `memory-budget` the pass chooses for itself, cheapest values first. It measures a choice by
    running `pipeline`, which must end with the memory plan, on a copy of the module.
  }];
  // It is too late to load a dialect by the time that `pipeline` runs.
  let dependentDialects = ["::dtc::dist::DistDialect", "::dtc::exec::ExecDialect",
                           "::dtc::train::TrainDialect", "::mlir::func::FuncDialect"];
  let options = [
    ListOption<"checkpoints", "checkpoints", "std::string", "Names of values">,
    Option<"offload", "offload", "bool", "false", "Whether checkpoints wait in host memory">,
    Option<"memoryBudget", "memory-budget", "uint64_t", "0", "Bytes per rank, or 0 for no limit">,
    Option<"pipeline", "pipeline", "std::string", "", "The passes that follow, for the budget">];
}

#endif // DTC_RECOMPUTE_TD
