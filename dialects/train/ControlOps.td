// Control flow that depends on data. Conditions are tensors like any other value, and regions may
// use values from around them.

class Train_ControlOp<string mnemonic> : Train_Op<mnemonic, [RecursiveMemoryEffects, SingleBlock]> {
  let results = (outs Variadic<Train_Tensor>:$results);
  let hasRegionVerifier = 1;
}

def Train_WhileOp : Train_ControlOp<"while"> {
  let summary = "Repeats its body for as long as a condition holds, which may be never";
  let description = [{
    The body takes the carried values. It yields the condition for the next trip, and then their new
    values, of the same types. A micro-batch that needs more than `max_trips` trips stops the job
    with an error that gives the loop's name.

    ```mlir
    %y = train.while "refine" %go max_trips 8 (%x)
        : (tensor<i1>, tensor<?x4xf32>) -> tensor<?x4xf32> {
    ^body(%current: tensor<?x4xf32>):
      ...
      train.yield %again, %next : tensor<i1>, tensor<?x4xf32>
    }
    ```
  }];
  let arguments = (ins StrAttr:$name, Train_Flag:$condition, Train_Int:$max_trips,
                       Variadic<Train_Tensor>:$inits);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat =
      "$name $condition `max_trips` $max_trips `(` $inits `)`" # functionalType # " $region";
}

def Train_IfOp : Train_ControlOp<"if"> {
  let summary = "The values that one of two regions yields. The other does not run";
  let description = [{
    The condition is one flag for the whole micro-batch. `train.select` chooses element by element.

    ```mlir
    %y = train.if %large : (tensor<i1>) -> tensor<?x4xf32> {
      %squashed = train.tanh %x : tensor<?x4xf32>
      train.yield %squashed : tensor<?x4xf32>
    } else {
      train.yield %x : tensor<?x4xf32>
    }
    ```
  }];
  let arguments = (ins Train_Flag:$condition);
  let regions = (region SizedRegion<1>:$then_region, SizedRegion<1>:$else_region);
  let assemblyFormat = "$condition" # functionalType # " $then_region `else` $else_region";
}

def Train_YieldOp : Train_Op<"yield", [Pure, Terminator, ParentOneOf<["WhileOp", "IfOp"]>]> {
  let summary = "Ends a region with its results";
  let arguments = (ins Variadic<Train_Tensor>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def Train_TapeWriteOp
    : Train_InferredOp<"tape_write", [Train_Internal, Train_LibraryCall, HasSharding]> {
  let summary = "The tape, with one entry replaced";
  let description = [{
    A tape keeps one value for each trip of a loop. For values [N] it is [trips, N], and for values
    [?, N] it is [?, trips, N].
  }];
  let arguments = (ins Train_Tensor:$tape, Train_Count:$index, Train_Tensor:$value);
  let results = (outs Train_Tensor:$result);
  let assemblyFormat = "$tape `[` $index `]` `,` $value" # functionalType;
}

def Train_TapeReadOp
    : Train_InferredOp<"tape_read", [Train_Internal, Train_LibraryCall, HasSharding]> {
  let summary = "One entry of a tape";
  let arguments = (ins Train_Tensor:$tape, Train_Count:$index);
  let results = (outs Train_Tensor:$result);
  let assemblyFormat = "$tape `[` $index `]`" # functionalType;
}
