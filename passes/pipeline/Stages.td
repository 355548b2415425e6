// Pipelines. A model is cut into parts, numbered in the order that values flow. Of P stages, stage
// k % P runs part k, so each has one part unless the schedule is interleaved.

include "passes/PassBase.td"

def stagesOption : Option<"stages", "stages", "int64_t", "1", "The size of the pipeline axis">;

def AssignStagesPass : Dtc_Pass<"assign-stages"> {
  let summary = "Cuts a model into parts, and hands off each value that goes from one to another";
  let description = [{
    Cuts fall between the model's `train.stage` guards, or else between its layers, or else before
    ops that use a parameter. They make the costliest part as cheap as can be. Reads, views of them,
    and all that depends on no parameter belong to no part: each one computes what it needs of them.

    The loss is handed from the last part to itself. Each gradient thus comes from a handoff too, so
    in whatever later passes make of the model, an op's part follows from its operands.
  }];
  let options = [stagesOption, Option<"chunks", "chunks", "int64_t", "1", "Parts on each stage">];
}

def SplitStagesPass : Dtc_Pass<"split-stages"> {
  let summary = "Turns a step with handoffs into one module for each stage";
  let description = [{
    Each part gets fragments of its own, and a handoff between stages becomes an exchange. A stage
    declares the states that it needs, and keeps the ops that lead to them or to a metric. The loss,
    a tied weight's gradient and a norm over several stages are completed by all-reduces.

    There is still one slot. Entry points name their `schedule`, and fragments their `phase` and
    `part` in it. For `zero_bubble`, costly weight gradients get a fragment of their own.

    It runs after `dtc-data-parallel`, since one stage cannot tell whether another's term of such a
    sum differs between replicas.
  }];
  let dependentDialects = ["::dtc::dist::DistDialect", "::dtc::train::TrainDialect"];
  let options = [
    stagesOption,
    Option<"schedule", "schedule", "std::string", "\"1F1B\"",
           "FThenB, 1F1B, interleaved or zero_bubble">];
}
