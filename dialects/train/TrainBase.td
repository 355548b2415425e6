#ifndef DTC_TRAIN_BASE_TD
#define DTC_TRAIN_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Train_Dialect : Dialect {
  let name = "train";
  let cppNamespace = "::dtc::train";
  let summary = "Models, their gradients and their updates, on whole tensors";
  let description = [{
    A model is a module of `train.input` and `train.state` declarations and a function `@model`,
    which maps one micro-batch to its mean loss and, optionally, that loss's weight. Passes grow it
    into `@startup`, `@step` and `@eval`.

    `?` is the number of rows in the micro-batch. It is the only open size, and only comes first.

    Any op may carry `train.scope`, its layer; `train.name`, its result's name; `train.stage`, its
    pipeline stage; and `train.low_precision`, which puts it in mixed precision's guarded region. The
    module may carry `train.version`, the version of this syntax, which is 1 when absent.

    An op on 16-bit floats computes in fp32 and rounds each result once.
  }];
  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
}

//===------------------------------------------------------------------------------------------===//
// Types
//===------------------------------------------------------------------------------------------===//

class Train_TensorOf<list<Type> elements, string what>
    : RankedTensorOf<elements, [CPred<"::dtc::train::isValidShape($_self)">]> {
  let summary = "tensor of " # what # " with at most 8 axes and 2^48 elements, '?' only first, and no size 0";
}

def Train_Tensor : Train_TensorOf<[F32, F64, BF16, F16, I64, I1], "floats, i64 or i1">;
def Train_NumberTensor : Train_TensorOf<[F32, F64, BF16, F16, I64], "numbers">;
def Train_FloatTensor : Train_TensorOf<[F32, F64, BF16, F16], "floats">;
def Train_IndexTensor : Train_TensorOf<[I64], "i64">;
def Train_BoolTensor : Train_TensorOf<[I1], "i1">;
def Train_Scalar : 0DTensorOf<[F32]>;
def Train_Flag : 0DTensorOf<[I1]>;
def Train_Count : 0DTensorOf<[I64]>;
def Train_Key : 0DTensorOf<[I64]>;

//===------------------------------------------------------------------------------------------===//
// Attributes
//===------------------------------------------------------------------------------------------===//

// F64Attr and I64Attr, but read as plain `double` and `int64_t`.
def Train_Real : FloatAttrBase<F64, "64-bit float attribute"> {
  let returnType = "double";
  let convertFromStorage = "$_self.getValueAsDouble()";
}
def Train_Int : SignlessIntegerAttrBase<I64, "64-bit integer attribute"> {
  let returnType = "int64_t";
  let convertFromStorage = "$_self.getInt()";
}

class Train_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = "::dtc::train";
}

def Train_Role : Train_Enum<"Role", "what a state is for", [
  I32EnumAttrCase<"Parameter", 0, "parameter">,
  I32EnumAttrCase<"Frozen", 1, "frozen">,
  I32EnumAttrCase<"Optimizer", 2, "optimizer">,
  I32EnumAttrCase<"Counter", 3, "counter">,
  I32EnumAttrCase<"Derived", 4, "derived">,
  I32EnumAttrCase<"Statistic", 5, "statistic">]>;

def Train_Predicate : Train_Enum<"Predicate", "a comparison", [
  I32EnumAttrCase<"Equal", 0, "eq">,
  I32EnumAttrCase<"NotEqual", 1, "ne">,
  I32EnumAttrCase<"Less", 2, "lt">,
  I32EnumAttrCase<"LessOrEqual", 3, "le">,
  I32EnumAttrCase<"Greater", 4, "gt">,
  I32EnumAttrCase<"GreaterOrEqual", 5, "ge">]>;

def Train_Reduction : Train_Enum<"Reduction", "a way to combine elements", [
  I32EnumAttrCase<"Sum", 0, "sum">,
  I32EnumAttrCase<"Max", 1, "max">]>;

class Train_Attr<string name, string spelling> : AttrDef<Train_Dialect, name> {
  let mnemonic = spelling;
}

// `double`, but hashable, and printed so that it reads back exactly.
def Train_RealParameter : AttrOrTypeParameter<"::mlir::FloatAttr", "a number"> {
  let parser = "::dtc::train::parseReal($_parser)";
  let printer = "$_printer.printFloat($_self.getValue())";
}

def Train_NormalAttr : Train_Attr<"Normal", "normal"> {
  let summary = "Initial values drawn from a normal distribution with mean 0";
  let description = [{ `zero_row` names a row that starts at zero, as a padding token's does. }];
  let parameters = (ins Train_RealParameter:$deviation,
                        OptionalParameter<"std::optional<int64_t>">:$zeroRow);
  let assemblyFormat = "`<` $deviation (`,` `zero_row` $zeroRow^)? `>`";
}

def Train_UniformAttr : Train_Attr<"Uniform", "uniform"> {
  let summary = "Initial values drawn evenly from [low, high)";
  let parameters = (ins Train_RealParameter:$low, Train_RealParameter:$high);
  let assemblyFormat = "`<` $low `,` $high `>`";
}

def Train_LoadedAttr : Train_Attr<"Loaded", "loaded"> {
  let summary = "Initial values that come from a weights file";
}

def Train_CoordinateAttr : Train_Attr<"Coordinate", "coordinate"> {
  let summary = "The rank's coordinate along a mesh axis, which the runtime writes before start-up";
  let parameters = (ins "::mlir::StringAttr":$axis);
  let assemblyFormat = "`<` $axis `>`";
}

def Train_CutAttr : Train_Attr<"Cut", "cut"> {
  let summary = "Says that a state is one rank's piece of a tensor";
  let description = [{
    The dimension had `size` elements, in equal groups. Of each group, coordinate r along the mesh
    axis holds [r L, (r + 1) L), where L is the group's length over the ranks, rounded up. Places
    past the group's end hold zeros.
  }];
  let parameters = (ins "::mlir::StringAttr":$axis, "int64_t":$dimension, "int64_t":$groups,
                        "int64_t":$size);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Train_IndexBoundAttr : Train_Attr<"IndexBound", "index_bound"> {
  let summary = "Elements [begin, end) of each row lie in [0, limit), or are -100 if ignorable";
  let parameters = (ins "int64_t":$begin, "int64_t":$end, "int64_t":$limit, "bool":$ignorable);
  let assemblyFormat = "`<` struct(params) `>`";
}

//===------------------------------------------------------------------------------------------===//
// Op classes
//===------------------------------------------------------------------------------------------===//

class Train_Op<string mnemonic, list<Trait> traits = []> : Op<Train_Dialect, mnemonic, traits> {
  string functionalType = " attr-dict `:` functional-type(operands, results)";
}

// A pure op whose result types follow from its operands. Inference is also its verifier.
class Train_InferredOp<string mnemonic, list<Trait> traits = []>
    : Train_Op<mnemonic, traits # [Pure, InferTypeOpAdaptor]> {
  // For ops whose operands and result all have one type.
  code sameTypeInference = [{
    ::llvm::LogicalResult $cppClass::inferReturnTypes(
        ::mlir::MLIRContext *, std::optional<::mlir::Location> location, Adaptor adaptor,
        ::llvm::SmallVectorImpl<::mlir::Type> &types) {
      return inferSameType(location, adaptor.getOperands(), types);
    }
  }];
  code declarations = "";
  let extraClassDeclaration = declarations # [{
    static bool isCompatibleReturnTypes(::mlir::TypeRange inferred, ::mlir::TypeRange actual) {
      return ::dtc::train::equalUpToPlacement(inferred, actual);
    }
  }];
}

#endif // DTC_TRAIN_BASE_TD
