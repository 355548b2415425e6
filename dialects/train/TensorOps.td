// Ops that make tensors, rearrange them, or combine their elements.

def Train_ConstantOp : Train_Op<"constant", [Pure]> {
  let summary = "Fixed elements";
  let description = [{
    ```mlir
    %half = train.constant dense<0.5> : tensor<f32>
    ```
  }];
  let arguments = (ins Builtin_DenseIntOrFPElementsAttr:$value);
  let results = (outs Train_Tensor:$result);
  let assemblyFormat = "attr-dict custom<Elements>($value, type($result))";
  let builders = [OpBuilder<(ins "::mlir::DenseElementsAttr":$value), [{
    build($_builder, $_state, value.getType(),
          ::llvm::cast<::mlir::DenseIntOrFPElementsAttr>(value));
  }]>];
  let hasVerifier = 1;
}

def Train_IotaOp : Train_Op<"iota", [Pure, HasShardingByPlace]> {
  let summary = "Each element's own index along an axis";
  let description = [{
    Rows count within the micro-batch or, with `in_batch`, which models do not use, from the start of
    the whole batch.
  }];
  let arguments = (ins Train_Int:$axis, UnitAttr:$in_batch);
  let results = (outs Train_IndexTensor:$result);
  let assemblyFormat = "$axis (`in_batch` $in_batch^)? attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Train_RowsOp : Train_Op<"rows", [Pure]> {
  let summary = "The number of rows in this micro-batch";
  let results = (outs Train_Scalar:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Train_RandomOp : Train_Op<"random", [Pure, Train_Internal, HasDecomposition]> {
  let summary = "Uniform numbers in [0, 1), as `random::uniform` defines them";
  let description = [{
    An index along `?` counts from the start of the whole batch. A scalar is line 0, column 0.
  }];
  let arguments = (ins Train_Key:$key);
  let results = (outs Train_TensorOf<[F32], "f32">:$result);
  let assemblyFormat = "$key" # functionalType;
}

def Train_BroadcastOp
    : Train_Op<"broadcast", [Train_FollowsInputs, Pure, Train_View, HasGradient, HasSharding]> {
  let summary = "Repeats a tensor along new axes";
  let description = [{
    `axes` gives, in rising order, the place of each of the input's axes in the result.

    ```mlir
    %rows = train.broadcast %bias to [1] : (tensor<4xf32>) -> tensor<?x4xf32>
    ```
  }];
  let arguments = (ins Train_Tensor:$input, DenseI64ArrayAttr:$axes);
  let results = (outs Train_Tensor:$result);
  let assemblyFormat = "$input `to` $axes" # functionalType;
  let hasVerifier = 1;
  let hasFolder = 1;
}

def Train_ReshapeOp
    : Train_Op<"reshape", [Train_FollowsInputs, Pure, Train_View, HasGradient, HasSharding]> {
  let summary = "The same elements, in the same order, in another shape. `?` stays as it is";
  let arguments = (ins Train_Tensor:$input);
  let results = (outs Train_Tensor:$result);
  let assemblyFormat = "$input" # functionalType;
  let hasVerifier = 1;
  let hasFolder = 1;
}

def Train_TransposeOp
    : Train_InferredOp<"transpose", [Train_FollowsInputs, Train_View, HasGradient, HasSharding]> {
  let summary = "Axis i of the result is axis `permutation[i]` of the input. `?` stays first";
  let arguments = (ins Train_Tensor:$input, DenseI64ArrayAttr:$permutation);
  let results = (outs Train_Tensor:$result);
  let assemblyFormat = "$input $permutation" # functionalType;
  let hasFolder = 1;
}

def Train_SliceOp
    : Train_InferredOp<"slice", [Train_FollowsInputs, Train_View, HasGradient, HasShardingByPlace]> {
  let summary = "Indices [begin, end) along one fixed axis";
  let description = [{
    ```mlir
    %next = train.slice %ids axis 1 from 1 to 9 : (tensor<?x9xi64>) -> tensor<?x8xi64>
    ```
  }];
  let arguments = (ins Train_Tensor:$input, Train_Int:$axis, Train_Int:$begin, Train_Int:$end);
  let results = (outs Train_Tensor:$result);
  let assemblyFormat = "$input `axis` $axis `from` $begin `to` $end" # functionalType;
  let hasFolder = 1;
}

def Train_ConcatOp : Train_InferredOp<"concat", [Train_FollowsInputs, HasGradient, HasSharding]> {
  let summary = "Joins tensors along one fixed axis";
  let arguments = (ins Variadic<Train_Tensor>:$inputs, Train_Int:$axis);
  let results = (outs Train_Tensor:$result);
  let assemblyFormat = "$inputs `axis` $axis" # functionalType;
}

def Train_ReduceOp
    : Train_InferredOp<"reduce", [Train_NeedsFloat32, HasGradient, HasDecomposition, HasSharding]> {
  let summary = "The sum or maximum over some axes, given in rising order, which disappear";
  let description = [{
    Tied maxima share the gradient.

    ```mlir
    %sums = train.reduce sum %x over [1] : (tensor<?x4xf32>) -> tensor<?xf32>
    ```
  }];
  let arguments = (ins Train_Reduction:$kind, Train_FloatTensor:$input, DenseI64ArrayAttr:$axes);
  let results = (outs Train_FloatTensor:$result);
  let assemblyFormat = "$kind $input `over` $axes" # functionalType;
  let declarations = [{
    /// Kernels reduce along the last axis (a line), along all the others, or along all.
    enum class Form : uint8_t { WithinLines, AcrossLines, Total, Other };
    Form getForm();
  }];
}

def Train_MeanOp : Train_InferredOp<"mean", [Train_NeedsFloat32, HasGradient, HasDecomposition]> {
  let summary = "The mean over some axes, given in rising order, which disappear";
  let arguments = (ins Train_FloatTensor:$input, DenseI64ArrayAttr:$axes);
  let results = (outs Train_FloatTensor:$result);
  let assemblyFormat = "$input `over` $axes" # functionalType;
}

def Train_MatmulOp
    : Train_InferredOp<"matmul",
        [Train_PrefersLow, HasCost, Train_LibraryCall, HasGradient, HasSharding]> {
  let summary = "A product of two tensors, in einsum notation, plus an optional addend";
  let description = [{
    Each letter stands at most once in each of the three parts, and in at least two of them.

    ```mlir
    %y = train.matmul "btk,nk->btn" %x, %w
        : (tensor<?x8x4xf32>, tensor<2x4xf32>) -> tensor<?x8x2xf32>
    ```
  }];
  let arguments = (ins StrAttr:$equation, Train_FloatTensor:$lhs, Train_FloatTensor:$rhs,
                       Optional<Train_FloatTensor>:$addend);
  let results = (outs Train_FloatTensor:$result);
  let assemblyFormat = "$equation $lhs `,` $rhs (`plus` $addend^)?" # functionalType;
}

def Train_GatherOp
    : Train_InferredOp<"gather", [Train_FollowsInputs, HasGradient, HasDecomposition, HasIndices]> {
  let summary = "Picks one element along the last axis: result[...] = input[..., indices[...]]";
  let description = "An index out of range gives NaN.";
  let arguments = (ins Train_FloatTensor:$input, Train_IndexTensor:$indices);
  let results = (outs Train_FloatTensor:$result);
  let assemblyFormat = "operands" # functionalType;
}
