// Norms, clips and updates stay single ops until after distribution. Settings are rounded to fp32
// before use, so `1 - beta` is exact.

class Train_UpdateOp<string mnemonic>
    : Train_InferredOp<mnemonic, [Train_Internal, HasDecomposition, Train_SplitsAlike]>;

def Train_NormOp : Train_InferredOp<"norm", [Train_Internal, HasDecomposition]> {
  let summary = "The L2 norm of all operands together";
  let description = "Squares are summed in fp64, so how tensors are cut does not show in fp32.";
  let arguments = (ins Variadic<Train_FloatTensor>:$inputs);
  let results = (outs Train_Scalar:$result);
  let assemblyFormat = "operands" # functionalType;
}

def Train_SumSquaresOp : Train_InferredOp<"sum_squares", [Train_Internal, HasDecomposition]> {
  let summary = "The square of `train.norm`, in fp64. Those of a tensor's pieces add up";
  let arguments = (ins Variadic<Train_FloatTensor>:$inputs);
  let results = (outs 0DTensorOf<[F64]>:$result);
  let assemblyFormat = "operands" # functionalType;
}

def Train_ClipOp : Train_UpdateOp<"clip"> {
  let summary = "gradient * (limit / max(norm, limit))";
  let arguments = (ins Train_FloatTensor:$gradient, Train_Scalar:$norm, Train_Real:$limit);
  let results = (outs Train_FloatTensor:$result);
  let assemblyFormat = "$gradient `,` $norm `limit` $limit" # functionalType;
}

def Train_RegularizeOp : Train_UpdateOp<"regularize"> {
  let summary = "gradient + l2 * parameter + l1 * sign(parameter)";
  let arguments = (ins Train_FloatTensor:$gradient, Train_FloatTensor:$parameter, Train_Real:$l1,
                       Train_Real:$l2);
  let results = (outs Train_FloatTensor:$result);
  let assemblyFormat = "$gradient `,` $parameter `l1` $l1 `l2` $l2" # functionalType;
}

def Train_SgdOp : Train_UpdateOp<"sgd"> {
  let summary = "parameter - rate * gradient";
  let arguments = (ins Train_FloatTensor:$parameter, Train_FloatTensor:$gradient,
                       Train_Scalar:$rate);
  let results = (outs Train_FloatTensor:$new_parameter);
  let assemblyFormat = "operands" # functionalType;
}

def Train_MomentumOp : Train_UpdateOp<"momentum"> {
  let summary = "One step of SGD with momentum";
  let description = [{
    ```text
    u = momentum * u + g
    p = p - rate * u                     or, with nesterov, p - rate * (g + momentum * u)
    ```
  }];
  let arguments = (ins Train_FloatTensor:$parameter, Train_FloatTensor:$gradient,
                       Train_FloatTensor:$velocity, Train_Scalar:$rate, Train_Real:$momentum,
                       UnitAttr:$nesterov);
  let results = (outs Train_FloatTensor:$new_parameter, Train_FloatTensor:$new_velocity);
  let assemblyFormat = "operands" # functionalType;
}

def Train_AdamOp : Train_UpdateOp<"adam"> {
  let summary = "One step of Adam, with decoupled weight decay";
  let description = [{
    The powers are beta1 and beta2 to the number of this update.

    ```text
    m = beta1 * m + (1 - beta1) * g
    v = beta2 * v + (1 - beta2) * g * g
    d = sqrt(v) / sqrt(1 - beta2_power) + epsilon
    p = p * (1 - rate * decay) - m / d * (rate / (1 - beta1_power))
    ```
  }];
  let arguments = (ins Train_FloatTensor:$parameter, Train_FloatTensor:$gradient,
                       Train_FloatTensor:$moment1, Train_FloatTensor:$moment2, Train_Scalar:$rate,
                       Train_Scalar:$beta1_power, Train_Scalar:$beta2_power, Train_Real:$beta1,
                       Train_Real:$beta2, Train_Real:$epsilon, Train_Real:$decay);
  let results = (outs Train_FloatTensor:$new_parameter, Train_FloatTensor:$new_moment1,
                      Train_FloatTensor:$new_moment2);
  let assemblyFormat = "operands" # functionalType;
}

def Train_AdamDirectionOp : Train_UpdateOp<"adam_direction"> {
  let summary = "Adam's new moments, and the direction that LAMB scales";
  let description = [{
    With m and v as in `train.adam`, the direction is
    `m / (1 - beta1_power) / (sqrt(v / (1 - beta2_power)) + epsilon)`.
  }];
  let arguments = (ins Train_FloatTensor:$gradient, Train_FloatTensor:$moment1,
                       Train_FloatTensor:$moment2, Train_Scalar:$beta1_power,
                       Train_Scalar:$beta2_power, Train_Real:$beta1, Train_Real:$beta2,
                       Train_Real:$epsilon);
  let results = (outs Train_FloatTensor:$direction, Train_FloatTensor:$new_moment1,
                      Train_FloatTensor:$new_moment2);
  let assemblyFormat = "operands" # functionalType;
}

def Train_TopKOp : Train_InferredOp<"top_k", [Train_Internal, Train_LibraryCall]> {
  let summary = "True at the `count` elements that are largest in magnitude";
  let description = [{
    Ties go to the lower row-major index, and NaN is larger than any number. A count past the number
    of elements takes them all.
  }];
  let arguments = (ins Train_TensorOf<[F32], "f32">:$input, Train_Count:$count);
  let results = (outs Train_BoolTensor:$result);
  let assemblyFormat = "operands" # functionalType;
}
