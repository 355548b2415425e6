// Strategies that change the update. They run before dtc-data-parallel, so they see no placements
// and are told the number of replicas.

def replicasOption : Option<"replicas", "replicas", "int64_t", "1", "The size of the data axis">;

def MergeGradientsPass : Dtc_Pass<"merge-gradients"> {
  let summary = "Makes each gradient the mean, or the sum, of those of `steps` micro-batches";
  let description = [{
    `dtc-schedule-micro-batches` cuts the batch and adds up the pieces by their weights, which gives
    the mean. The sum is `steps` times that.
  }];
  let options = [
    Option<"steps", "steps", "int64_t", "1", "A replica's micro-batches in a step">,
    Option<"average", "average", "bool", "true", "Whether to take the mean">];
}

def KeepGradientsLocalPass : Dtc_Pass<"keep-gradients-local"> {
  let summary = "Keeps gradients from being summed over the replicas";
  let description = [{
    For `dgc`, a large fp32 parameter gets this replica's share of the batch's gradient, times the
    number of replicas, so the mean over replicas is the batch's gradient. For `localsgd`, every
    parameter gets the gradient of this replica's own mean loss, or zero if it has no rows. The
    metrics remain those of the whole batch.
  }];
  let options = [
    Option<"strategy", "strategy", "std::string", "\"localsgd\"", "dgc or localsgd">,
    Option<"minElements", "min-elements", "int64_t", "16384", "The least size that dgc takes">,
    replicasOption];
}

def LarsPass : Dtc_Pass<"lars"> {
  let summary = "Turns momentum into LARS";
  let description = [{
    ```text
    r = rate * coefficient * |p| / (|g| + decay * |p| + epsilon)
    u = momentum * u + r * (g + decay * p)
    p = p - u
    ```

    Where the decay or a norm is zero, r is the rate.
  }];
  let options = [
    Option<"coefficient", "coefficient", "double", "0.001", "The trust coefficient">,
    Option<"decay", "decay", "double", "0.0005", "The weight decay">,
    Option<"epsilon", "epsilon", "double", "0.0", "Added to the denominator">,
    excludeOption];
}

def LambPass : Dtc_Pass<"lamb"> {
  let summary = "Turns Adam or AdamW into LAMB";
  let description = [{
    ```text
    d = Adam's direction + decay * p
    p = p - rate * (|p| / |d|) * d
    ```

    Where the decay or a norm is zero, the ratio is 1.
  }];
  let options = [Option<"decay", "decay", "double", "0.01", "The weight decay">, excludeOption];
}

def DgcPass : Dtc_Pass<"dgc"> {
  let summary = "Turns momentum on local gradients into deep gradient compression";
  let description = [{
    Each replica adds its velocity to a residual, sends the residual's largest elements, and clears
    them in both. Before the ramp-up it sends all elements, and the step is plain momentum.
    `dtc-keep-gradients-local` chooses the parameters.
  }];
  let options = [
    Option<"rampupBeginStep", "rampup-begin-step", "int64_t", "0", "Steps without compression">,
    Option<"rampupStep", "rampup-step", "int64_t", "1", "Steps to go through the sparsities">,
    ListOption<"sparsity", "sparsity", "double", "Shares of the elements that stay behind">,
    replicasOption];
}

def LocalSgdPass : Dtc_Pass<"localsgd"> {
  let summary = "Gives each replica parameters of its own, and averages them every few steps";
  let description = [{
    Adds `@finish`, which averages them once more if the last step did not. It needs
    `dtc-keep-gradients-local`.
  }];
  let options = [
    Option<"steps", "steps", "int64_t", "1", "The period or, if adaptive, the first one">,
    Option<"beginStep", "begin-step", "int64_t", "1", "Up to this step, every step averages">,
    Option<"adaptive", "adaptive", "bool", "false", "Whether the period follows loss and rate">,
    replicasOption];
}

def AspPass : Dtc_Pass<"asp"> {
  let summary = "Prunes the weights of linear layers and convolutions to 2:4 sparsity";
  let description = [{
    `@refresh` computes each mask from the initial, loaded or resumed weight, unless it has one.
    Every later write of the weight goes through the mask. It runs after `dtc-build-startup`.
  }];
  let options = [
    Option<"mask", "mask", "std::string", "\"mask_1d\"", "mask_1d, mask_2d_greedy or mask_2d_best">,
    ListOption<"exclude", "exclude", "std::string",
               "Weights whose names contain one of these stay dense">];
}
