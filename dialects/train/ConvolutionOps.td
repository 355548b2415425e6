// Ops that slide a window over [batch, 1 to 3 spatial axes, channels].

// Each array has one number for each spatial axis.
class Train_WindowSyntax {
  dag window = (ins OptionalAttr<DenseI64ArrayAttr>:$stride,
                    OptionalAttr<DenseI64ArrayAttr>:$padding,
                    OptionalAttr<DenseI64ArrayAttr>:$end_padding,
                    OptionalAttr<DenseI64ArrayAttr>:$dilation);
  string clauses = "`stride` custom<Numbers>($stride) | `padding` custom<Numbers>($padding) | "
                   "`end_padding` custom<Numbers>($end_padding) | "
                   "`dilation` custom<Numbers>($dilation)";
}

class Train_ConvolutionSyntax : Train_WindowSyntax {
  dag settings = !con(window, (ins DefaultValuedAttr<Train_Int, "1">:$groups));
  string settingsFormat = " oilist(" # clauses # " | `groups` $groups)";
}

class Train_PoolSyntax<dag more = (ins), string moreClauses = ""> : Train_WindowSyntax {
  dag settings = !con((ins DenseI64ArrayAttr:$size), window, (ins UnitAttr:$ceil), more);
  string settingsFormat = " `size` $size oilist(" # clauses # " | `ceil` $ceil" # moreClauses # ")";
}

class Train_AveragePoolSyntax
    : Train_PoolSyntax<(ins UnitAttr:$count_padding), " | `count_padding` $count_padding">;

// A gradient whose shape its operands do not tell.
class Train_WindowGradientOp<string mnemonic, list<Trait> traits>
    : Train_Op<mnemonic, traits # [Pure, Train_LibraryCall, Train_Internal, HasWindow]> {
  let results = (outs Train_FloatTensor:$result);
  let hasVerifier = 1;
}

def Train_ConvolutionOp
    : Train_InferredOp<"convolution",
        [Train_PrefersLow, Train_LibraryCall, HasWindow, HasCost, HasGradient, HasShardingByPlace]>,
      Train_ConvolutionSyntax {
  let summary = "A convolution of [batch, 1 to 3 spatial axes, channels], plus a bias";
  let description = [{
    Channels come last, but the weight is [out, in / groups, window...], as in PyTorch. Along each
    spatial axis, result position p meets weight position t at input position
    p * stride + t * dilation - padding. Outside the input that is a zero. The result has a
    position for each window that fits the input with `padding` before it and `end_padding` after it.

    Each array has one number for each spatial axis. By default `stride` and `dilation` are 1,
    `padding` is 0, and `end_padding` is `padding`. Input and output channels each form `groups`
    equal runs, and a run of the result sees only the same run of the input.

    ```mlir
    %y = train.convolution %x, %w, %b stride [2, 2] padding [1, 1]
        : (tensor<?x8x8x3xf32>, tensor<16x3x3x3xf32>, tensor<16xf32>) -> tensor<?x4x4x16xf32>
    ```
  }];
  let arguments = !con((ins Train_FloatTensor:$input, Train_FloatTensor:$weight,
                            Optional<Train_FloatTensor>:$bias), settings);
  let results = (outs Train_FloatTensor:$result);
  let assemblyFormat = "$input `,` $weight (`,` $bias^)?" # settingsFormat # functionalType;
}

def Train_ConvolutionInputGradientOp
    : Train_WindowGradientOp<"convolution_input_gradient", [HasCost, HasShardingByPlace]>,
      Train_ConvolutionSyntax {
  let summary = "The gradient of `train.convolution`'s input";
  let arguments = !con((ins Train_FloatTensor:$output_gradient, Train_FloatTensor:$weight), settings);
  let assemblyFormat = "$output_gradient `,` $weight" # settingsFormat # functionalType;
}

def Train_ConvolutionWeightGradientOp
    : Train_WindowGradientOp<"convolution_weight_gradient", [HasCost, HasShardingByPlace]>,
      Train_ConvolutionSyntax {
  let summary = "The gradient of `train.convolution`'s weight, as [out, window..., in / groups]";
  let arguments = !con((ins Train_FloatTensor:$output_gradient, Train_FloatTensor:$input), settings);
  let assemblyFormat = "$output_gradient `,` $input" # settingsFormat # functionalType;
}

def Train_MaxPoolOp
    : Train_InferredOp<"max_pool",
        [Train_FollowsInputs, Train_LibraryCall, HasWindow, HasGradient, HasSharding]>,
      Train_PoolSyntax<> {
  let summary = "The largest element in each window of [batch, 1 to 3 spatial axes, channels]";
  let description = [{
    Windows move as in `train.convolution`, but `stride` is `size` by default. With `ceil`, a last
    window that overhangs the end padding counts too, unless it starts past the input, as with
    PyTorch's `ceil_mode`. Padding counts as -inf, and NaN as the largest of all. A window's
    gradient goes to the first of its largest elements, in row-major order.

    ```mlir
    %y = train.max_pool %x size [3, 3] stride [2, 2] padding [1, 1]
        : (tensor<?x8x8x16xf32>) -> tensor<?x4x4x16xf32>
    ```
  }];
  let arguments = !con((ins Train_FloatTensor:$input), settings);
  let results = (outs Train_FloatTensor:$result);
  let assemblyFormat = "$input" # settingsFormat # functionalType;
}

def Train_MaxPoolGradientOp
    : Train_WindowGradientOp<"max_pool_gradient", [HasSharding]>, Train_PoolSyntax<> {
  let summary = "The gradient of `train.max_pool`'s input";
  let arguments = !con((ins Train_FloatTensor:$output_gradient, Train_FloatTensor:$input), settings);
  let assemblyFormat = "$output_gradient `,` $input" # settingsFormat # functionalType;
}

def Train_AveragePoolOp
    : Train_InferredOp<"average_pool",
        [Train_FollowsInputs, Train_LibraryCall, HasWindow, HasGradient, HasSharding]>,
      Train_AveragePoolSyntax {
  let summary = "The mean of each window of [batch, 1 to 3 spatial axes, channels]";
  let description = [{
    Windows move as in `train.max_pool`. The mean is that of the elements within the input, or 0 if
    there are none. With `count_padding`, the zeros of the padding count too, as they do by default
    in PyTorch. What `ceil` adds never counts.

    ```mlir
    %y = train.average_pool %x size [2, 2] : (tensor<?x8x8x16xf32>) -> tensor<?x4x4x16xf32>
    ```
  }];
  let arguments = !con((ins Train_FloatTensor:$input), settings);
  let results = (outs Train_FloatTensor:$result);
  let assemblyFormat = "$input" # settingsFormat # functionalType;
}

def Train_AveragePoolGradientOp
    : Train_WindowGradientOp<"average_pool_gradient", [HasSharding]>, Train_AveragePoolSyntax {
  let summary = "The gradient of `train.average_pool`'s input";
  let arguments = !con((ins Train_FloatTensor:$output_gradient), settings);
  let assemblyFormat = "$output_gradient" # settingsFormat # functionalType;
}
