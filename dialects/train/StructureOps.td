// Declarations, and the ops that give a step its structure.

def Train_StateOp : Train_Op<"state", [Symbol, HasParent<"::mlir::ModuleOp">,
                                       DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Declares a tensor that lasts from step to step";
  let description = [{
    All state is declared, so checkpoints and export need to know no feature. The initial value is
    a number, `dense<...>` elements, `#train.normal`, `#train.uniform` or `#train.loaded`. State
    that is `like` a parameter has its shape and follows its placement. Each replica has a value
    of its own for state that is `per_replica`, or is like such a parameter and not `shared`.
    `derived` state is a function of the parameters, which `@refresh` computes. `host` state lives
    in host memory.

    A state whose initial value is the parameter that it is like is a shadow: another version of
    that parameter, such as its moving average. It starts as a copy, also when a run resumes from a
    checkpoint that lacks it, and its export is a whole model.

    A model's own states are its weights, which are loaded and exported: a `parameter` is trained, a
    `frozen` one never changes, and a `statistic` is moved by `train.track`.

    Under tensor parallelism a parameter that is `split D` is cut along dimension D. With `groups G`,
    as for a fused query, key and value weight, each rank gets a piece of each of G equal parts. An
    `unsplit` one is whole on every rank. The others follow from their use. Once types are local,
    `cuts` lists the cuts that led to this one, in order.

    ```mlir
    train.state parameter @w split 0 : tensor<8x4xf32> = #train.normal<0.02>
    train.state optimizer @"w:velocity" like @w : tensor<8x4xf32> = 0.0
    train.state optimizer @"w:ema" like @w : tensor<8x4xf32> = @w
    ```
  }];
  let arguments = (ins Train_Role:$role, SymbolNameAttr:$sym_name,
                       OptionalAttr<FlatSymbolRefAttr>:$like, TypeAttrOf<Train_Tensor>:$type,
                       AnyAttr:$initial, UnitAttr:$per_replica, UnitAttr:$shared, UnitAttr:$host,
                       OptionalAttr<Train_Int>:$split, OptionalAttr<Train_Int>:$groups,
                       UnitAttr:$unsplit,
                       OptionalAttr<TypedArrayAttrBase<Train_CutAttr, "cuts">>:$cuts);
  let assemblyFormat = [{
    $role $sym_name (`like` $like^)? (`per_replica` $per_replica^)? (`shared` $shared^)?
    (`host` $host^)? (`split` $split^)? (`groups` $groups^)? (`unsplit` $unsplit^)? attr-dict `:`
    $type `=` $initial
  }];
  let builders = [OpBuilder<(ins "Role":$role, "::llvm::StringRef":$name,
                                 "::mlir::FlatSymbolRefAttr":$like, "::mlir::RankedTensorType":$type,
                                 "::mlir::Attribute":$initial), [{
    build($_builder, $_state, role, name, like, type, initial, false, false, false, {}, {}, false,
          {});
  }]>];
  let extraClassDeclaration = [{
    /// The shape before any cut.
    Shape getWholeShape();
    bool isShadow() { return ::llvm::isa<::mlir::FlatSymbolRefAttr>(getInitial()); }
  }];
  let hasVerifier = 1;
}

def Train_InputOp : Train_Op<"input", [Symbol, HasParent<"::mlir::ModuleOp">]> {
  let summary = "Declares a tensor that each micro-batch brings";
  let description = [{
    ```mlir
    train.input @x : tensor<?x32xf32>
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name,
                       TypeAttrOf<Train_TensorOf<[F32, I64], "f32 or i64">>:$type,
                       OptionalAttr<TypedArrayAttrBase<Train_IndexBoundAttr, "bounds">>:$bounds);
  let assemblyFormat = "$sym_name `:` $type attr-dict";
  let hasVerifier = 1;
}

def Train_ReadOp : Train_Op<"read", [Pure, DeclareOpInterfaceMethods<SymbolUserOpInterface>,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>]> {
  let summary = "This micro-batch's input, or a state as it was when the step began";
  let arguments = (ins FlatSymbolRefAttr:$source);
  let results = (outs Train_Tensor:$result);
  let assemblyFormat = "$source attr-dict `:` type($result)";
  let builders = [OpBuilder<(ins "StateOp":$state), [{
    build($_builder, $_state, state.getType(), state.getSymName());
  }]>];
}

def Train_CommitOp : Train_Op<"commit", [Train_Internal,
                                         DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Writes states, as the last act of an entry point";
  let arguments = (ins FlatSymbolRefArrayAttr:$states, Variadic<Train_Tensor>:$values);
  let assemblyFormat = "custom<Assignments>($states, $values, type($values)) attr-dict";
  let hasVerifier = 1;
}

def Train_RunOp : Train_Op<"run", [Pure, Train_Internal,
                                   DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Calls a pure fragment on one micro-batch slot";
  let description = [{
    Inside the fragment, inputs and `?` are those of the slot. `tied` gives, for each result, the
    operand that it adds to, or -1. When the slot has no rows nothing runs: a tied result is its
    operand, and any other result is zero.
  }];
  let arguments = (ins FlatSymbolRefAttr:$fragment, Train_Int:$slot,
                       Variadic<Train_Tensor>:$inputs, OptionalAttr<DenseI64ArrayAttr>:$tied);
  let results = (outs Variadic<Train_Tensor>:$outputs);
  let assemblyFormat = "$fragment `[` $slot `]` `(` $inputs `)` (`tied` $tied^)?" # functionalType;
}

def Train_TotalOp : Train_InferredOp<"total", [Train_Internal, Train_SplitsAlike]> {
  let summary = "The sum of a fragment's result over the step's micro-batches";
  let description = [{
    Until micro-batches are scheduled there is one slot, so this is the identity. Scheduling
    replaces it with running sums. A `local` total takes only this replica's micro-batches.
  }];
  let arguments = (ins Train_FloatTensor:$input, UnitAttr:$local);
  let results = (outs Train_FloatTensor:$result);
  let assemblyFormat =
      "(`local` $local^)? $input attr-dict `:` custom<Types>(type($input), type($result))";
}

def Train_ReplicaSumOp : Train_InferredOp<"replica_sum", [Train_Internal, Train_SplitsAlike]> {
  let summary = "The sum of a value over the replicas, and so the identity while there is one";
  let description = [{
    `nonzeros` promises that no replica's value has more elements that are not zero, so only those
    have to travel. It is the same on all replicas.
  }];
  let arguments = (ins Train_FloatTensor:$input, Optional<Train_Count>:$nonzeros);
  let results = (outs Train_FloatTensor:$result);
  let assemblyFormat = "$input (`nonzeros` $nonzeros^)?" # functionalType;
}

def Train_AccumulateOp : Train_InferredOp<"accumulate", [Train_Internal, Train_SplitsAlike]> {
  let summary = "Adds to a running sum, in the sum's own memory";
  let arguments = (ins Train_FloatTensor:$sum, Train_FloatTensor:$term);
  let results = (outs Train_FloatTensor:$result);
  let assemblyFormat =
      "$sum `,` $term attr-dict `:` custom<Types>(type($sum), type($term), type($result))";
}

class Train_IdentityOp<string mnemonic, string what, list<Trait> traits = []>
    : Train_InferredOp<mnemonic, traits # [Train_Internal, Train_SplitsAlike]> {
  let summary = what;
  let arguments = (ins Train_Tensor:$input);
  let results = (outs Train_Tensor:$result);
  let assemblyFormat = "$input attr-dict `:` custom<Types>(type($input), type($result))";
  let extraClassDefinition = sameTypeInference;
}

def Train_BarrierOp : Train_IdentityOp<"barrier",
    "The input, but as a value that CSE takes for another one. It costs nothing", [Train_View]>;
def Train_OffloadOp : Train_IdentityOp<"offload", "A copy in host memory">;
def Train_PrefetchOp : Train_IdentityOp<"prefetch", "A copy, on the device, of an offloaded value">;

def Train_ScaleGradientOp
    : Train_InferredOp<"scale_gradient", [Train_Internal, HasGradient, HasDecomposition]> {
  let summary = "The input, whose gradient is multiplied by `scale`";
  let arguments = (ins Train_FloatTensor:$input, Train_Scalar:$scale);
  let results = (outs Train_FloatTensor:$result);
  let assemblyFormat = "operands" # functionalType;
}
