// Ops that look at a whole micro-batch, and what a model remembers of them.

def Train_Channels : 1DTensorOf<[F32]>;

def Train_BatchNormOp
    : Train_InferredOp<"batch_norm",
        [Train_FollowsInputs, Train_KeepsRestInFloat32, HasTrainingForm, HasGradient,
         HasDecomposition, HasSharding]> {
  let summary = "(input - mean) / sqrt(variance + epsilon) * weight + bias, for each channel";
  let description = [{
    Channels lie along the last axis. Their mean and variance are taken over all other axes of the
    micro-batch. Evaluation uses the `running` mean and variance instead, if there are any.

    The second and third results are the micro-batch's mean and unbiased variance, for
    `train.track`. They have no gradient. The variance of a single element is 0.

    ```mlir
    %y, %mean, %variance = train.batch_norm %x, %w, %b running %m, %v epsilon 1.0e-5
        : (tensor<?x4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>)
        -> (tensor<?x4xf32>, tensor<4xf32>, tensor<4xf32>)
    ```
  }];
  let arguments = (ins Train_FloatTensor:$input, Train_Channels:$weight, Train_Channels:$bias,
                       Variadic<Train_Channels>:$running, Train_Real:$epsilon);
  let results = (outs Train_FloatTensor:$output, Train_Channels:$mean, Train_Channels:$variance);
  let assemblyFormat =
      "$input `,` $weight `,` $bias (`running` $running^)? `epsilon` $epsilon" # functionalType;
}

def Train_TrackOp : Train_Op<"track", [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Moves a statistic to decay * statistic + term, with each micro-batch of a step";
  let description = [{
    Micro-batches count in the order of the batch, under every layout. Reads see the new value from
    the next step on. Evaluation moves nothing, and neither does a step that overflows. The op
    cannot stand in a loop or branch.

    ```mlir
    train.track @running_mean decay 0.9 plus %tenth_of_mean : tensor<4xf32>
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$statistic, Train_Real:$decay,
                       Train_TensorOf<[F32], "f32">:$term);
  let assemblyFormat = "$statistic `decay` $decay `plus` $term attr-dict `:` type($term)";
  let hasVerifier = 1;
}
