include "mlir/Pass/PassBase.td"

// These passes run pipelines of their own, by which time it is too late to load a dialect.
class Check<string name> : Pass<name, "::mlir::ModuleOp"> {
  let dependentDialects = ["::dtc::dist::DistDialect", "::dtc::exec::ExecDialect",
                           "::dtc::train::TrainDialect", "::mlir::func::FuncDialect"];
}

defvar seedOption = Option<"seed", "seed", "uint64_t", "0", "Seeds the made-up inputs">;

class ToleranceOption<string initial> : Option<"tolerance", "tolerance", "double", initial,
    "The difference allowed, as a share of a tensor's largest element; 0 asks for equality">;

def InterpretPass : Check<"dtc-interpret"> {
  let summary = "Runs a module on made-up inputs and prints what comes out";
  let description = [{
    Starts up, prints each step's results, and runs any `@finish`. With `function`, calls that
    function once instead, on one micro-batch. Results are printed for each rank, and whole states
    for each replica. The module is left as it is.

    ```text
    step 1: loss = 0.693147
    step 1: state @w = [0.95, 1.05]
    ```
  }];
  let options = [
    Option<"function", "function", "std::string", "", "A function without arguments">,
    Option<"steps", "steps", "unsigned", "1", "How many steps to take">,
    Option<"rows", "rows", "unsigned", "0", "Rows in each batch, if fewer than the batch size">,
    Option<"printStates", "states", "bool", "false", "Print the states after each call">,
    seedOption];
}

def CheckGradientsPass : Check<"dtc-check-gradients"> {
  let summary = "Compares a model's gradients with finite differences";
  let description = [{
    Differentiates a copy of the model, and compares each parameter's gradient with central
    differences of the loss, all in double precision: for some elements one by one, and along one
    direction that involves them all. The model is left as it is.
  }];
  let options = [
    Option<"rows", "rows", "unsigned", "3", "Rows in the batch">,
    Option<"samples", "samples", "unsigned", "8", "Elements of each parameter to try one by one">,
    ToleranceOption<"1e-5">, seedOption];
}

def CheckMeaningPass : Check<"dtc-check-meaning"> {
  let summary = "Runs a pipeline, and checks that the module still computes the same";
  let description = [{
    Interprets the module from before and from after, through start-up, steps on full and short
    batches, evaluations and any `@finish`. Every result from before must be there afterwards, with
    the same value on each rank. So must every state, once it is put together from its pieces. The
    layouts may differ. The transformed module remains. With 16-bit floats in it, the default
    tolerance is eight of their rounding errors.
  }];
  let options = [
    Option<"pipeline", "pipeline", "std::string", "", "Passes on the module, separated by commas">,
    ToleranceOption<"1e-4">, seedOption];
}

def CheckCompiledPass : Check<"dtc-check-compiled"> {
  let summary = "Compares generated code, run by the runtime, with the interpreter";
  let description = [{
    Takes a training step on one replica, lowers and compiles a copy, and compares as
    `dtc-check-meaning` does. The module is left as it is.
  }];
  let options = [
    Option<"pipeline", "pipeline", "std::string", [{"dtc-lower"}], "The passes that lower it">,
    Option<"threads", "threads", "unsigned", "2", "The runtime's threads">,
    Option<"cuda", "cuda", "bool", "false", "Compile for a GPU, and run there">,
    ToleranceOption<"1e-4">, seedOption];
}

def PrintPtxPass : Check<"dtc-print-ptx"> {
  let summary = "Prints the GPU code that a training step's fused kernels become";
  let description = "Lowers and compiles a copy. The module is left as it is.";
}
