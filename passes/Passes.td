include "passes/PassBase.td"
include "passes/precision/Precision.td"
include "passes/rewrites/Rewrites.td"
include "passes/recompute/Recompute.td"

//===------------------------------------------------------------------------------------------===//
// On the model
//===------------------------------------------------------------------------------------------===//

def CheckModelPass : Dtc_Pass<"check-model"> {
  let summary = "Checks that a module is a model";
  let description = [{
    A model declares its inputs and parameters, and has one function, `@model`. That returns the
    micro-batch's mean loss and, optionally, a weight that depends on the inputs alone. It uses no
    internal op, placement or f64 value.
  }];
}

def FreezePass : Dtc_Pass<"freeze"> {
  let summary = "Freezes the parameters whose names match glob patterns";
  let description = "A pattern that matches no parameter is an error.";
  let options = [ListOption<"patterns", "patterns", "std::string", "Glob patterns">];
}

def BoundIndicesPass : Dtc_Pass<"bound-indices"> {
  let summary = "Records on each input the ranges that its indices must lie in";
  let description = [{
    Follows each op's indices back through views and concatenations to inputs, so that the runtime can
    name a bad token or label and where it came from. Indices that the model computes get no bound:
    one that is out of range makes the loss NaN.
  }];
}

def KeyRandomnessPass : Dtc_Pass<"key-randomness"> {
  let summary = "Gives each random op a key of its own";
  let description = [{
    The key depends on the seed, the step, the op's place in the model as it was written, and the
    trip of each loop around it. Later passes may copy or move the op, and it draws the same numbers.
  }];
  let options = [seedOption];
}

//===------------------------------------------------------------------------------------------===//
// The training step
//===------------------------------------------------------------------------------------------===//

def BuildStepPass : Dtc_Pass<"build-step"> {
  let summary = "Turns a model into `@step` and `@eval`";
  let description = [{
    A prologue finds the step's total weight, so each micro-batch can give its share of the loss
    and no sum needs to be normalised afterwards.

    ```mlir
    %w = train.run @weight[0] ()
    %total = train.total %w
    %share = train.run @forward[0] (%total)
    %loss = train.total %share
    ```
  }];
  let options = [Option<"batchSize", "batch-size", "int64_t", "1", "Rows in a step">];
}

def AutodiffPass : Dtc_Pass<"autodiff"> {
  let summary = "Adds a backward fragment, and makes `@step` return the gradients";
  let description = [{
    The forward fragment also returns the values that the backward one needs. Reads, constants and
    views are made again instead. A parameter that is frozen, or that the loss does not depend on,
    gets no gradient, and so later passes leave it alone.

    A loop records on tapes what it carries into each trip. The backward fragment runs the bodies of
    loops and branches again.
  }];
}

def ClipPass : Dtc_Pass<"clip"> {
  let summary = "Reports the gradients' global norm as a metric, and then clips them";
  let description = [{
    Each replica clips its local gradients alone, to the limit over the root of `summands`. With
    norms S of the shared gradients and L of the local ones, `global_norm` scales the local ones as
    if the norm were sqrt(S^2 + summands L^2), and the shared ones by sqrt(S^2 + the replicas' L^2).
  }];
  let options = [
    Option<"kind", "kind", "std::string", "\"none\"", "none, global_norm, norm or value">,
    Option<"limit", "limit", "double", "0.0", "The largest norm or magnitude">,
    Option<"summands", "summands", "int64_t", "1", "Local gradients that go into one update">];
}

def RegularizePass : Dtc_Pass<"regularize"> {
  let summary = "Adds L1 and L2 terms to the gradients";
  let description = "It runs after `dtc-clip`, so the terms are not clipped.";
  let options = [
    Option<"l1", "l1", "double", "0.0", "The L1 coefficient">,
    Option<"l2", "l2", "double", "0.0", "The L2 coefficient">,
    excludeOption];
}

def ApplyOptimizerPass : Dtc_Pass<"apply-optimizer"> {
  let summary = "Consumes the gradients: declares the optimizer's state and commits the updates";
  let description = "The learning rate is computed from the step counter and reported as a metric.";
  let options = [
    Option<"optimizer", "optimizer", "std::string", "\"sgd\"", "sgd, momentum, adam or adamw">,
    Option<"momentum", "momentum", "double", "0.9", "Momentum's coefficient">,
    Option<"nesterov", "nesterov", "bool", "false", "Whether momentum looks ahead">,
    Option<"beta1", "beta1", "double", "0.9", "Adam's decay of the first moment">,
    Option<"beta2", "beta2", "double", "0.999", "Adam's decay of the second moment">,
    Option<"epsilon", "epsilon", "double", "1e-8", "Added to Adam's denominator">,
    Option<"decay", "decay", "double", "0.0", "AdamW's decoupled weight decay">,
    excludeOption,
    Option<"learningRate", "learning-rate", "double", "1e-3", "The peak rate">,
    Option<"schedule", "schedule", "std::string", "\"constant\"", "constant, linear or cosine">,
    Option<"minLearningRate", "min-learning-rate", "double", "0.0", "The rate after the decay">,
    Option<"warmupSteps", "warmup-steps", "int64_t", "0", "Steps to reach the peak">,
    Option<"decayStart", "decay-start", "int64_t", "0", "The last step before the decay">,
    Option<"decaySteps", "decay-steps", "int64_t", "0", "Steps to reach the minimum">];
}

def BuildStartupPass : Dtc_Pass<"build-startup"> {
  let summary = "Adds `@startup`, which gives each declared state its initial value";
  let description = "Random values depend on the seed, the state's name and the element's index.";
  let options = [seedOption];
}

//===------------------------------------------------------------------------------------------===//
// Distribution
//===------------------------------------------------------------------------------------------===//

def DataParallelPass : Dtc_Pass<"data-parallel"> {
  let summary = "Spreads a step's micro-batches over replicas";
  let description = [{
    Inputs, and all that depends on them, become `varying` on the mesh's `data` axis. Each sum over
    micro-batches is then a partial sum, which an all-reduce completes. `per_replica` state varies
    too, and `train.replica_sum` becomes a collective. One that not all replicas are sure to reach
    is an error. A metric that varies is reported as its mean.
  }];
  let dependentDialects = ["::dtc::dist::DistDialect"];
  let options = [Option<"replicas", "replicas", "int64_t", "1", "The size of the data axis">];
}

def ScheduleMicroBatchesPass : Dtc_Pass<"schedule-micro-batches"> {
  let summary = "Runs the fragments once for each micro-batch slot";
  let description = [{
    On one stage a slot's fragments all run before the next slot's, so activations take the memory
    of one micro-batch. Several stages follow the schedule that `dtc-split-stages` has named, and
    exchange what they have made in one order that all agree on.

    Slots after the first run copies of the fragments that add to running sums. Ops that feed a run
    from states alone, or lie between it and a total, are repeated with it.
  }];
  let options = [Option<"size", "size", "int64_t", "0",
                        "Rows in a micro-batch; 0 gives each replica just one">];
}

def LocalizePass : Dtc_Pass<"localize"> {
  let summary = "Makes types those of one rank, with no placement";
  let description = [{
    A split that is not even is padded. Padding may hold anything while it is computed on, so
    reductions mask it and states get zeros there. Ops that care where their piece lies learn it from
    the rank's coordinate.
  }];
}

def BucketReductionsPass : Dtc_Pass<"bucket-reductions"> {
  let summary = "Merges all-reduces into buckets, each started as soon as its tensors are ready";
  let description = [{
    Runs after `dtc-inline-fragments`, so a bucket can start in mid-backward. The norms of several
    tensors are computed ahead of their updates, to share a message. All-reduces that have a slot, or
    that join pipeline stages, stay as they are.
  }];
  let options = [Option<"bytes", "bytes", "int64_t", "16 << 20",
                        "The size at which a bucket is closed">];
}

//===------------------------------------------------------------------------------------------===//
// One rank's program
//===------------------------------------------------------------------------------------------===//

def DecomposePass : Dtc_Pass<"decompose"> {
  let summary = "Replaces layers and updates with primitives";
  let description = [{
    Each op is replaced with its decomposition until only pointwise ops, reductions, views and
    library calls remain.
  }];
}

def FoldAddendsPass : Dtc_Pass<"fold-addends"> {
  let summary = "Lets matmuls and scatters add straight into sums";
  let description = "A weight's gradient then needs no memory of its own, nor a pass to add it.";
}

def FusePass : Dtc_ExecPass<"fuse"> {
  let summary = "Outlines all computation into kernels, fusing what shares a loop nest";
  let description = [{
    A fused kernel has one shape, its domain. It holds pointwise ops on that shape, reductions within
    lines, ops on the one number per line that those give, and broadcasts of such numbers back along
    the lines. Reductions across lines end a chain. Views and concatenations stay outside, where
    they become strides. Equal kernels are shared. Fusion changes no bits.
  }];
}

def InlineFragmentsPass : Dtc_ExecPass<"inline-fragments"> {
  let summary = "Makes each entry point one flat list, with ops marked by their slot";
}

def BufferizePass : Dtc_ExecPass<"bufferize"> {
  let summary = "Replaces tensors with strided views of buffers";
  let description = [{
    Producers write straight into states, buckets and concatenations, and over operands that die.
    A copy is made only where that would be wrong, or where a library cannot take a layout. Each
    collective is waited for just before its result is first used or its operand is overwritten. An
    exchange, gather or reduce-scatter also ends before the next of its kind starts.
  }];
}

def FormSweepsPass : Dtc_ExecPass<"form-sweeps"> {
  let summary = "Groups neighbouring launches that are independent into one command";
  let description = "The optimizer thereby updates all tensors in one parallel loop.";
}

def PlanMemoryPass : Dtc_ExecPass<"plan-memory"> {
  let summary = "Gives every state, input, constant and buffer a fixed offset in one arena";
  let description = "Buffers whose lives do not overlap share memory, across entry points too.";
}
