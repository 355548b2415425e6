include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/TensorEncoding.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Dist_Dialect : Dialect {
  let name = "dist";
  let cppNamespace = "::dtc::dist";
  let summary = "Where tensors live on a mesh of ranks, and the collectives that move them";
  let description = [{
    The module's `dist.mesh` attribute names the axes and their sizes: `{data = 4, tensor = 2}`.
    Rank (data * P + pipeline) * T + tensor has those coordinates. `shard` and `copy` divide `data`:
    a run of neighbouring replicas shards the state, and the runs copy each other.

    Passes place one axis at a time, which the module's `dist.placed` names. A tensor's placement is
    then its type's encoding, and its shape stays logical. After `dtc-localize` types are those of
    one rank again, so the next pass sees plain tensors and collectives.

    A pipeline's module holds one module for each stage.
  }];
  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
}

def Dist_Kind : I32EnumAttr<"Kind", "how the ranks along an axis hold a tensor", [
    I32EnumAttrCase<"Replicated", 0, "replicated">,
    I32EnumAttrCase<"Split", 1, "split">,
    I32EnumAttrCase<"Partial", 2, "partial">,
    I32EnumAttrCase<"Varying", 3, "varying">]> {
  let cppNamespace = "::dtc::dist";
  let genSpecializedAttr = 0;
}

def Dist_PlacementAttr : AttrDef<Dist_Dialect, "Placement",
                                 [DeclareAttrInterfaceMethods<VerifiableTensorEncoding>]> {
  let mnemonic = "placed";
  let summary = "A tensor's placement along one mesh axis";
  let description = [{
    - `replicated`, or no encoding: every rank holds the same whole tensor.
    - `split(D)`: each holds a piece along dimension D. `split(D, G)` first cuts D into G equal
      groups, as for a fused query, key and value weight, and gives each rank a piece of each.
    - `partial`: the tensor is the sum of what the ranks hold.
    - `varying`: each holds a value of its own, such as its micro-batch's activations.

    ```mlir
    tensor<8x12xf32, #dist.placed<tensor split(1, 3)>>
    ```
  }];
  let parameters = (ins "::mlir::StringAttr":$axis, "Kind":$kind, "int64_t":$dimension,
                        "int64_t":$groups);
  let hasCustomAssemblyFormat = 1;
}

def Dist_SplitsAlike : NativeOpTrait<"SplitsAlike"> {
  let cppNamespace = "::dtc::train";
}

defvar Dist_Floats = RankedTensorOf<[F32, F64, BF16, F16]>;

class Dist_Op<string mnemonic, list<Trait> traits = [Pure]> : Op<Dist_Dialect, mnemonic, traits> {
  let hasVerifier = 1;
}

def Dist_AsPartialOp : Dist_Op<"as_partial"> {
  let summary = "Regards each rank's own value as a term of a sum. Nothing moves";
  let arguments = (ins StrAttr:$axis, AnyRankedTensor:$input);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$axis $input attr-dict `:` functional-type(operands, results)";
}

def Dist_AllReduceOp : Dist_Op<"all_reduce",
    [Dist_SplitsAlike, DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Sums partial tensors along an axis, in rank order, so that they are replicated";
  let description = [{
    The operands of one op form a bucket: they share one element type, buffer and message. 16-bit
    terms are added in fp32, and their sum is rounded once. `max` takes the largest of varying values
    instead, or NaN if any is. With `among`, only the ranks at those coordinates take part.
  }];
  let arguments = (ins StrAttr:$axis, Variadic<Dist_Floats>:$inputs, UnitAttr:$max,
                       OptionalAttr<DenseI64ArrayAttr>:$among);
  let results = (outs Variadic<Dist_Floats>:$outputs);
  let assemblyFormat = [{
    $axis (`max` $max^)? (`among` $among^)? $inputs attr-dict `:` functional-type(operands, results)
  }];
  let builders = [OpBuilder<(ins "::mlir::TypeRange":$types, "::llvm::StringRef":$axis,
                                 "::mlir::ValueRange":$inputs), [{
    build($_builder, $_state, types, axis, inputs, false, ::mlir::DenseI64ArrayAttr());
  }]>];
}

// Between whole tensors and their pieces.
class Dist_ReshardOp<string mnemonic, string what, list<Trait> traits = [Pure]>
    : Dist_Op<mnemonic, traits> {
  let summary = what;
  let description = [{
    `along` and `groups` give each operand's split, and the operands of one op form a bucket. On
    local types pieces are even: with R ranks and G groups, a dimension of G L elements is
    `[:, r, :]` of a whole one that is laid out as `[G, R, L]`.
  }];
  let arguments = (ins StrAttr:$axis, Variadic<AnyRankedTensor>:$inputs,
                       DenseI64ArrayAttr:$dimensions, DenseI64ArrayAttr:$groups);
  let results = (outs Variadic<AnyRankedTensor>:$outputs);
  let assemblyFormat = [{
    $axis $inputs `along` $dimensions `groups` $groups attr-dict `:`
    functional-type(operands, results)
  }];
}

// It allocates, so that CSE keeps no whole weight alive from the forward pass to the backward.
def Dist_AllGatherOp : Dist_ReshardOp<"all_gather", "Joins the ranks' pieces, on each of them", []> {
  let results = (outs Res<Variadic<AnyRankedTensor>, "", [MemAlloc]>:$outputs);
}
def Dist_ReduceScatterOp : Dist_ReshardOp<"reduce_scatter",
    "Each rank's piece of what `dist.all_reduce` would give, bit for bit">;
def Dist_TakeOp : Dist_ReshardOp<"take", "Each rank's piece of a replicated tensor. Nothing moves">;

def Dist_ExchangeOp : Dist_Op<"exchange", []> {
  let summary = "Sends and receives that advance together";
  let description = [{
    Each operand goes to the peer at that coordinate, and each result comes from one. Nothing is
    buffered, and transfers between two ranks match in order. Each belongs to a slot, which gives `?`
    its meaning, or to none: -1. Both sides skip a transfer whose slot has no rows.

    ```mlir
    %dy = dist.exchange "pipeline" send (%y) to [1] slots [3] receive from [1] slots [2]
        : (tensor<?x8xf32>) -> tensor<?x8xf32>
    ```
  }];
  let arguments = (ins StrAttr:$axis, Variadic<AnyRankedTensor>:$inputs,
                       DenseI64ArrayAttr:$send_peers, DenseI64ArrayAttr:$send_slots,
                       DenseI64ArrayAttr:$receive_peers, DenseI64ArrayAttr:$receive_slots);
  let results = (outs Variadic<AnyRankedTensor>:$outputs);
  let assemblyFormat = [{
    $axis `send` `(` $inputs `)` `to` $send_peers `slots` $send_slots `receive` `from` $receive_peers
    `slots` $receive_slots attr-dict `:` functional-type(operands, results)
  }];
}

def Dist_SparseAllReduceOp : Dist_Op<"sparse_all_reduce", [Pure, Dist_SplitsAlike]> {
  let summary = "An all-reduce of a tensor with at most `nonzeros` elements that are not zero";
  let description = "Only those elements and their indices travel, if that is less than all.";
  let arguments = (ins StrAttr:$axis, StaticShapeTensorOf<[F32]>:$input,
                       0DTensorOf<[I64]>:$nonzeros);
  let results = (outs StaticShapeTensorOf<[F32]>:$result);
  let assemblyFormat = [{
    $axis $input `nonzeros` $nonzeros attr-dict `:` functional-type(operands, results)
  }];
}
