// Layers stay single ops through the training passes.

def Train_LinearOp
    : Train_InferredOp<"linear",
        [Train_PrefersLow, HasCost, HasGradient, HasDecomposition, HasSharding]> {
  let summary = "input weight^T + bias, over the last axis";
  let description = [{
    The weight is [out, in], as in PyTorch. With `in_out` it is [in, out], as in GPT-2 and Paddle.
  }];
  let arguments = (ins Train_FloatTensor:$input, Train_FloatTensor:$weight,
                       Optional<Train_FloatTensor>:$bias, UnitAttr:$in_out);
  let results = (outs Train_FloatTensor:$result);
  let assemblyFormat = "$input `,` $weight (`,` $bias^)? (`in_out` $in_out^)?" # functionalType;
}

def Train_EmbeddingOp
    : Train_InferredOp<"embedding",
        [Train_NeedsFloat32, HasGradient, HasIndices, HasShardingByPlace]> {
  let summary = "Looks up rows of a table: result[..., :] = table[indices[...], :]";
  let description = "An index out of range gives NaN. The `padding` row gets no gradient.";
  let arguments = (ins Train_FloatTensor:$table, Train_IndexTensor:$indices,
                       OptionalAttr<Train_Int>:$padding);
  let results = (outs Train_FloatTensor:$result);
  let assemblyFormat = "$table `,` $indices (`padding` $padding^)?" # functionalType;
}

def Train_ScatterAddOp
    : Train_InferredOp<"scatter_add", [Train_LibraryCall, Train_Internal, HasShardingByPlace]> {
  let summary = "The table, with updates[..., :] added to row indices[...]";
  let description = "An index that is out of range, or is `padding`, adds nothing.";
  let arguments = (ins Train_FloatTensor:$table, Train_IndexTensor:$indices,
                       Train_FloatTensor:$updates, OptionalAttr<Train_Int>:$padding);
  let results = (outs Train_FloatTensor:$result);
  let assemblyFormat =
      "$table `,` $indices `,` $updates (`padding` $padding^)?" # functionalType;
}

def Train_LayerNormOp
    : Train_InferredOp<"layer_norm",
        [Train_NeedsFloat32, HasGradient, HasDecomposition, HasSharding]> {
  let summary = "(input - mean) / sqrt(variance + epsilon) * weight + bias, over the last axis";
  let arguments = (ins Train_FloatTensor:$input, Train_FloatTensor:$weight,
                       Optional<Train_FloatTensor>:$bias, Train_Real:$epsilon);
  let results = (outs Train_FloatTensor:$result);
  let assemblyFormat = "$input `,` $weight (`,` $bias^)? `epsilon` $epsilon" # functionalType;
}

def Train_RmsNormOp
    : Train_InferredOp<"rms_norm",
        [Train_NeedsFloat32, HasGradient, HasDecomposition, HasSharding]> {
  let summary = "input / sqrt(mean(input^2) + epsilon) * weight, over the last axis";
  let arguments = (ins Train_FloatTensor:$input, Train_FloatTensor:$weight, Train_Real:$epsilon);
  let results = (outs Train_FloatTensor:$result);
  let assemblyFormat = "$input `,` $weight `epsilon` $epsilon" # functionalType;
}

def Train_SoftmaxOp
    : Train_InferredOp<"softmax",
        [Train_NeedsFloat32, HasGradient, HasDecomposition, HasSharding]> {
  let summary = "exp(input) / sum(exp(input)), over the last axis";
  let arguments = (ins Train_FloatTensor:$input);
  let results = (outs Train_FloatTensor:$result);
  let assemblyFormat = "$input attr-dict `:` custom<Types>(type($input), type($result))";
}

def Train_CrossEntropyOp
    : Train_InferredOp<"cross_entropy",
        [Train_NeedsFloat32, HasGradient, HasDecomposition, HasIndices]> {
  let summary = "The mean of -log(softmax(logits)[label]) over the labels that are not -100";
  let description = [{
    Classes lie along the last axis. With no such label the result is 0. Any other label out of
    range gives NaN.
  }];
  let arguments = (ins Train_FloatTensor:$logits, Train_IndexTensor:$labels);
  let results = (outs Train_FloatTensor:$result);
  let assemblyFormat = "operands" # functionalType;
}

def Train_RotaryOp
    : Train_InferredOp<"rotary", [Train_PrefersLow, HasGradient, HasDecomposition, HasSharding]> {
  let summary = "Rotary position embedding of [batch, positions, heads, head size]";
  let description = [{
    At position t, with head size d, elements i and i + d/2 turn as a pair (x, y) into
    (x cos a - y sin a, y cos a + x sin a). The angle a is t times the pair's frequency, with both
    factors and their product rounded to fp32, or minus that with `inverse`. Give either `base`, for
    the frequencies 1 / base^(2i/d), or all d/2 `frequencies`.

    ```mlir
    %y = train.rotary %x base 10000.0 : tensor<?x8x2x4xf32>
    %z = train.rotary %x frequencies [1.0, 0.01] : tensor<?x8x2x4xf32>
    ```
  }];
  let arguments = (ins Train_FloatTensor:$input, OptionalAttr<Train_Real>:$base,
                       OptionalAttr<F64ArrayAttr>:$frequencies, UnitAttr:$inverse);
  let results = (outs Train_FloatTensor:$result);
  let assemblyFormat = [{
    $input (`base` $base^)? (`frequencies` $frequencies^)? (`inverse` $inverse^)?
    attr-dict `:` custom<Types>(type($input), type($result))
  }];
}

def Train_DropoutOp
    : Train_InferredOp<"dropout",
        [Train_FollowsInputs, Train_Stochastic, HasGradient, HasDecomposition]> {
  let summary = "input / (1 - rate) where `train.random` gives at least `rate`, and otherwise 0";
  let description = "Without a key it is the identity. The rate is compared as an fp32 number.";
  let arguments = (ins Train_FloatTensor:$input, Train_Real:$rate,
                       Optional<Train_Key>:$random_key);
  let results = (outs Train_FloatTensor:$result);
  let assemblyFormat = "$input `rate` $rate (`key` $random_key^)?" # functionalType;
  let hasFolder = 1;
}

class Train_AttentionSyntax {
  string settings = " (`mask` $mask^)? `scale` $scale (`causal` $causal^)? (`dropout` $rate^)?"
                    " (`key` $random_key^)?";
}

def Train_AttentionOp
    : Train_InferredOp<"attention",
        [Train_PrefersLow, HasCost, Train_Stochastic, Train_LibraryCall, HasGradient,
         HasShardingByPlace, AttrSizedOperandSegments]>,
      Train_AttentionSyntax {
  let summary = "dropout(softmax(scale * query key^T + mask)) value, for each head";
  let description = [{
    Operands and output are [batch, positions, heads, head size]. Key and value may have fewer
    heads: with G of them to the query's H, query head h reads head h / (H / G). With `causal`,
    position i sees positions up to i. Dropout acts on weights of shape
    [batch, heads, query positions, key positions], as `train.dropout` would. On one rank's share of
    the heads, `all_heads` stands for `heads` in that shape.

    The mask has that shape too, but any of its first three sizes may be 1. It is f32 whatever the
    other operands are, and must not depend on a trained parameter, since it gets no gradient. -inf
    hides a key. A query that sees no key gives zeros, and passes no gradient on.

    The second result, [batch, heads, query positions], is the logarithm of each softmax's
    denominator, or 0 where no key is seen. It exists for the gradient, and has none of its own.

    ```mlir
    %y, %unused = train.attention %q, %k, %v scale 0.125 causal
        : (tensor<?x8x4x64xf32>, tensor<?x8x2x64xf32>, tensor<?x8x2x64xf32>)
        -> (tensor<?x8x4x64xf32>, tensor<?x4x8xf32>)
    %z, %unused2 = train.attention %q, %k, %v mask %padding scale 0.125
        : (tensor<?x8x4x64xf32>, tensor<?x8x2x64xf32>, tensor<?x8x2x64xf32>, tensor<?x1x1x8xf32>)
        -> (tensor<?x8x4x64xf32>, tensor<?x4x8xf32>)
    ```
  }];
  let arguments = (ins Train_FloatTensor:$query, Train_FloatTensor:$key, Train_FloatTensor:$value,
                       Optional<Train_FloatTensor>:$mask, Train_Real:$scale, UnitAttr:$causal,
                       DefaultValuedAttr<Train_Real, "0.0">:$rate,
                       Optional<Train_Key>:$random_key,
                       DefaultValuedAttr<Train_Int, "0">:$all_heads);
  let results = (outs Train_FloatTensor:$output, Train_FloatTensor:$log_sum_exp);
  let assemblyFormat = "$query `,` $key `,` $value" # settings # functionalType;
}

def Train_AttentionGradientOp
    : Train_InferredOp<"attention_gradient",
        [Train_LibraryCall, Train_Internal, HasShardingByPlace, AttrSizedOperandSegments]>,
      Train_AttentionSyntax {
  let summary = "The gradients of `train.attention`'s query, key and value";
  let arguments = (ins Train_FloatTensor:$query, Train_FloatTensor:$key, Train_FloatTensor:$value,
                       Train_FloatTensor:$output, Train_FloatTensor:$log_sum_exp,
                       Train_FloatTensor:$output_gradient, Optional<Train_FloatTensor>:$mask,
                       Train_Real:$scale, UnitAttr:$causal,
                       DefaultValuedAttr<Train_Real, "0.0">:$rate,
                       Optional<Train_Key>:$random_key,
                       DefaultValuedAttr<Train_Int, "0">:$all_heads);
  let results = (outs Train_FloatTensor:$query_gradient, Train_FloatTensor:$key_gradient,
                      Train_FloatTensor:$value_gradient);
  let assemblyFormat = "$query `,` $key `,` $value `,` $output `,` $log_sum_exp `,` "
                       "$output_gradient" # settings # functionalType;
}
