include "passes/PassBase.td"

class Dtc_PartitionPass<string name> : Dtc_Pass<name> {
  let dependentDialects = ["::dtc::dist::DistDialect", "::dtc::train::TrainDialect"];
}

def TensorParallelPass : Dtc_PartitionPass<"tensor-parallel"> {
  let summary = "Splits parameters, and all that is computed from them, over the tensor axis";
  let description = [{
    Splits start at the parameters' annotations and travel by the ops' sharding rules. A parameter
    with none takes the split that its use asks for. If no parameter has one, tables are split by
    rows and products by columns wherever their inputs are whole.

    An op with no rule for a split is decomposed. If it cannot be, its operand is gathered, with a
    remark.
  }];
  let options = [
    Option<"ranks", "ranks", "int64_t", "1", "The size of the tensor axis">,
    Option<"sequence", "sequence", "bool", "false",
           "Whether activations between products are split by position">];
}

def ShardPass : Dtc_PartitionPass<"shard"> {
  let summary = "Splits state over replicas, as ZeRO does";
  let description = [{
    Runs on local types, after `dtc-data-parallel`. Each gradient's all-reduce becomes a
    reduce-scatter, so a replica updates only its own pieces. Stage 1 splits the state that no fragment
    reads. Stage 2 also scatters each micro-batch's gradients before it adds them up. Stage 3 splits
    all state, and gathers what a fragment reads anew for each run.
  }];
  let options = [
    Option<"stage", "stage", "int64_t", "3", "1, 2 or 3">,
    Option<"degree", "degree", "int64_t", "0", "The replicas that share one copy; 0 for all">,
    Option<"offload", "offload", "bool", "false", "Whether optimizer state lives on the host">];
}
