#ifndef DTC_PASS_BASE_TD
#define DTC_PASS_BASE_TD

include "mlir/Pass/PassBase.td"

class Dtc_Pass<string name> : Pass<"dtc-" # name, "::mlir::ModuleOp"> {
  let dependentDialects = ["::dtc::train::TrainDialect", "::mlir::func::FuncDialect"];
}

class Dtc_ExecPass<string name> : Dtc_Pass<name> {
  let dependentDialects = ["::dtc::exec::ExecDialect", "::dtc::train::TrainDialect"];
}

def seedOption : Option<"seed", "seed", "uint64_t", "0", "The job's seed">;
def excludeOption : ListOption<"exclude", "exclude", "std::string",
                                  "Parameters whose names contain one of these do not decay">;

#endif // DTC_PASS_BASE_TD
