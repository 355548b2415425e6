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
    The module's `dist.mesh` attribute names the axes and their sizes: `{data = 2}`. A tensor's
    placement is its type's encoding, and its shape stays logical. Once `dtc-localize` has run, the
    module has the `dist.local` attribute and types are those of one rank.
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

def Dist_AxisPlacementAttr : AttrDef<Dist_Dialect, "AxisPlacement"> {
  let mnemonic = "on";
  let summary = "A tensor's placement along one mesh axis";
  let description = [{
    - `replicated`: every rank holds the same whole tensor. Axes not listed are replicated.
    - `split(D)`: each holds a piece along dimension D. `split(D, G)` first cuts D into G equal
      groups, as for a fused query, key and value weight, and gives each rank a piece of each.
    - `partial`: the tensor is the sum of what the ranks hold.
    - `varying`: each holds a value of its own, such as its micro-batch's activations.
  }];
  let parameters = (ins "::mlir::StringAttr":$axis, "Kind":$kind, "int64_t":$dimension,
                        "int64_t":$groups);
  let hasCustomAssemblyFormat = 1;
}

def Dist_PlacementAttr : AttrDef<Dist_Dialect, "Placement",
                                 [DeclareAttrInterfaceMethods<VerifiableTensorEncoding>]> {
  let mnemonic = "placed";
  let summary = "A tensor's placement on the mesh";
  let description = [{
    ```mlir
    tensor<8x4xf32, #dist.placed<data partial, tensor split(1)>>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"AxisPlacementAttr">:$axes);
  let hasCustomAssemblyFormat = 1;
}

class Dist_Op<string mnemonic> : Op<Dist_Dialect, mnemonic, [Pure]> {
  let hasVerifier = 1;
}

def Dist_AsPartialOp : Dist_Op<"as_partial"> {
  let summary = "Regards each rank's own value as a term of a sum. Nothing moves";
  let arguments = (ins StrAttr:$axis, AnyStaticShapeTensor:$input);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "$axis $input attr-dict `:` functional-type(operands, results)";
}

def Dist_AllReduceOp : Dist_Op<"all_reduce"> {
  let summary = "Sums partial tensors along an axis, in rank order, so that they are replicated";
  let description = [{
    The operands of one op form a bucket: they share one element type, buffer and message. 16-bit
    terms are added in fp32, and their sum is rounded once.
  }];
  let arguments = (ins StrAttr:$axis, Variadic<StaticShapeTensorOf<[F32, BF16, F16]>>:$inputs);
  let results = (outs Variadic<StaticShapeTensorOf<[F32, BF16, F16]>>:$outputs);
  let assemblyFormat = "$axis $inputs attr-dict `:` functional-type(operands, results)";
}

def Dist_SparseAllReduceOp : Dist_Op<"sparse_all_reduce"> {
  let summary = "An all-reduce of a tensor with at most `nonzeros` elements that are not zero";
  let description = "Only those elements and their indices travel, if that is less than all.";
  let arguments = (ins StrAttr:$axis, StaticShapeTensorOf<[F32]>:$input,
                       0DTensorOf<[I64]>:$nonzeros);
  let results = (outs StaticShapeTensorOf<[F32]>:$result);
  let assemblyFormat = [{
    $axis $input `nonzeros` $nonzeros attr-dict `:` functional-type(operands, results)
  }];
}
