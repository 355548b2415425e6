include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinAttributes.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/RegionKindInterface.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/FunctionInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Exec_Dialect : Dialect {
  let name = "exec";
  let cppNamespace = "::dtc::exec";
  let summary = "One rank's kernels, commands and buffers";
  let description = [{
    Fusion outlines all computation into kernels, whose bodies remain `train` ops. Entry points
    first dispatch them on tensors, and after bufferization launch them on strided views of buffers.

    Once fragments are inlined, an op that came from one carries `exec.slot`, which gives `?` and
    the inputs their meaning. Such an op is skipped when its slot has no rows.

    The memory plan gives each buffer an `at` offset in the arena, each state and input an
    `exec.offset`, and the module `exec.arena_bytes`. The arena ends with the kernels' scratch
    memory, from `exec.scratch_offset`, and then the host buffers, from `exec.host_offset`.
  }];
  let useDefaultTypePrinterParser = 1;
}

def Exec_BufferType : TypeDef<Exec_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "bytes in the arena";
}

def Exec_TicketType : TypeDef<Exec_Dialect, "Ticket"> {
  let mnemonic = "ticket";
  let summary = "a collective in flight";
}

class Exec_Op<string mnemonic, list<Trait> traits = []> : Op<Exec_Dialect, mnemonic, traits>;

defvar UsesSymbols = DeclareOpInterfaceMethods<SymbolUserOpInterface>;

def Exec_KernelOp : Exec_Op<"kernel", [FunctionOpInterface, IsolatedFromAbove,
                                       HasParent<"::mlir::ModuleOp">]> {
  let summary = "What one command computes";
  let description = [{
    The body is either one library call, such as a matmul, or a fused region for the kernel
    generator: see `dtc-fuse`.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<FunctionType>:$function_type,
                       OptionalAttr<DictArrayAttr>:$arg_attrs,
                       OptionalAttr<DictArrayAttr>:$res_attrs);
  let regions = (region SizedRegion<1>:$body);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    ::llvm::ArrayRef<::mlir::Type> getArgumentTypes() { return getFunctionType().getInputs(); }
    ::llvm::ArrayRef<::mlir::Type> getResultTypes() { return getFunctionType().getResults(); }
    ::mlir::Region *getCallableRegion() { return &getBody(); }

    ::mlir::OperandRange getYieldedValues() { return front().getTerminator()->getOperands(); }
    /// The body's one op if that is a library call, and otherwise null.
    ::mlir::Operation *getLibraryCall();
  }];
}

def Exec_YieldOp : Exec_Op<"yield", [Pure, Terminator, HasParent<"KernelOp">]> {
  let summary = "Ends a kernel with its results";
  let arguments = (ins Variadic<AnyRankedTensor>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
  let hasVerifier = 1;
}

//===------------------------------------------------------------------------------------------===//
// On tensors
//===------------------------------------------------------------------------------------------===//

def Exec_DispatchOp : Exec_Op<"dispatch", [Pure, UsesSymbols]> {
  let summary = "Applies a kernel to tensors";
  let description = [{
    `tied` gives, for each result, the operand whose memory it must take over, or -1. When the
    dispatch is skipped, a tied result is its operand and the others are undefined.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Variadic<AnyRankedTensor>:$inputs,
                       OptionalAttr<DenseI64ArrayAttr>:$tied);
  let results = (outs Variadic<AnyRankedTensor>:$outputs);
  let assemblyFormat =
      "$kernel `(` $inputs `)` (`tied` $tied^)? attr-dict `:` functional-type(operands, results)";
}

def Exec_ZeroIfEmptyOp : Exec_Op<"zero_if_empty", [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "The input, or zeros if the slot has no rows";
  let arguments = (ins I64Attr:$slot, AnyStaticShapeTensor:$input);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "`[` $slot `]` $input attr-dict `:` type($input)";
}

//===------------------------------------------------------------------------------------------===//
// On buffers
//===------------------------------------------------------------------------------------------===//

def Exec_AllocOp : Exec_Op<"alloc"> {
  let summary = "Scratch memory, which lives from its first use to its last";
  let description = "`host` memory holds offloaded values. It is planned apart from the rest.";
  let arguments = (ins I64Attr:$bytes, OptionalAttr<I64Attr>:$offset, UnitAttr:$host);
  let results = (outs Res<Exec_BufferType, "", [MemAlloc]>:$result);
  let assemblyFormat = "$bytes (`host` $host^)? (`at` $offset^)? attr-dict";
}

def Exec_ConstantOp : Exec_Op<"constant", [Pure]> {
  let summary = "Memory that holds fixed elements, in row-major order";
  let arguments = (ins Builtin_DenseIntOrFPElementsAttr:$value, OptionalAttr<I64Attr>:$offset);
  let results = (outs Exec_BufferType:$result);
  let assemblyFormat = "$value (`at` $offset^)? attr-dict";
}

def Exec_DeclaredOp : Exec_Op<"declared", [Pure, UsesSymbols]> {
  let summary = "The memory of a state, or of an input, in row-major order";
  let description = "An input's memory holds a whole micro-batch for each slot, one after another.";
  let arguments = (ins FlatSymbolRefAttr:$source);
  let results = (outs Exec_BufferType:$result);
  let assemblyFormat = "$source attr-dict";
}

def Exec_ViewOp : Exec_Op<"view", [Pure]> {
  let summary = "Elements of a buffer, at a fixed offset and with fixed strides. An i1 is one byte";
  let arguments = (ins Exec_BufferType:$buffer);
  let results = (outs AnyStridedMemRef:$result);
  let assemblyFormat = "$buffer attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Exec_LaunchOp : Exec_Op<"launch", [AttrSizedOperandSegments, UsesSymbols]> {
  let summary = "Applies a kernel to views. An output may be the very same view as an input";
  let arguments = (ins FlatSymbolRefAttr:$kernel,
                       Arg<Variadic<AnyStridedMemRef>, "", [MemRead]>:$inputs,
                       Arg<Variadic<AnyStridedMemRef>, "", [MemWrite]>:$outputs);
  let assemblyFormat = [{
    $kernel `(` $inputs `)` `into` `(` $outputs `)` attr-dict `:`
    functional-type($inputs, $outputs)
  }];
}

def Exec_SweepOp : Exec_Op<"sweep", [NoTerminator, SingleBlock, RecursiveMemoryEffects]> {
  let summary = "Launches that do not depend on each other, run as one command";
  let regions = (region SizedRegion<1>:$launches);
  let assemblyFormat = "$launches attr-dict";
  let hasVerifier = 1;
}

def Exec_ClearIfEmptyOp : Exec_Op<"clear_if_empty"> {
  let summary = "Zeroes a contiguous view if the slot has no rows";
  let arguments = (ins I64Attr:$slot, Arg<AnyStridedMemRef, "", [MemWrite]>:$view);
  let assemblyFormat = "`[` $slot `]` $view attr-dict `:` type($view)";
}

def Exec_AllReduceOp : Exec_Op<"all_reduce"> {
  let summary = "Starts to sum a contiguous view over a mesh axis, in place";
  let description = [{
    The view may span padding between tensors, whose contents mean nothing. Nothing else may touch
    it until the wait. `nonzeros` is read at the start. It, `max` and `among` mean what they do in the
    `dist` dialect.
  }];
  let arguments = (ins StrAttr:$axis,
                       Arg<MemRefOf<[F32, F64, BF16, F16]>, "", [MemRead, MemWrite]>:$view,
                       Arg<Optional<MemRefRankOf<[I64], [0]>>, "", [MemRead]>:$nonzeros,
                       UnitAttr:$max, OptionalAttr<DenseI64ArrayAttr>:$among);
  let results = (outs Exec_TicketType:$ticket);
  let assemblyFormat = [{
    $axis (`max` $max^)? (`among` $among^)? $view attr-dict `:` type($view)
    (`nonzeros` $nonzeros^ `:` type($nonzeros))?
  }];
  let hasVerifier = 1;
}

def Exec_CollectiveKind : I32EnumAttr<"CollectiveKind", "a move between wholes and pieces", [
    I32EnumAttrCase<"AllGather", 0, "all_gather">,
    I32EnumAttrCase<"ReduceScatter", 1, "reduce_scatter">,
    I32EnumAttrCase<"Take", 2, "take">]> {
  let cppNamespace = "::dtc::exec";
}

def Exec_CollectiveOp : Exec_Op<"collective", [AttrSizedOperandSegments]> {
  let summary = "Starts the `dist` op of that name on contiguous views";
  let description = "Until the wait nothing may write its inputs, or touch its outputs.";
  let arguments = (ins Exec_CollectiveKind:$kind, StrAttr:$axis,
                       Arg<Variadic<AnyStridedMemRef>, "", [MemRead]>:$inputs,
                       Arg<Variadic<AnyStridedMemRef>, "", [MemWrite]>:$outputs,
                       DenseI64ArrayAttr:$dimensions, DenseI64ArrayAttr:$groups);
  let results = (outs Exec_TicketType:$ticket);
  let assemblyFormat = [{
    $kind $axis `(` $inputs `)` `into` `(` $outputs `)` `along` $dimensions `groups` $groups attr-dict
    `:` functional-type($inputs, $outputs)
  }];
  let extraClassDeclaration = [{
    bool gathers() { return getKind() == CollectiveKind::AllGather; }
    ::mlir::OperandRange getPieces() { return gathers() ? getInputs() : getOutputs(); }
    ::mlir::OperandRange getWholes() { return gathers() ? getOutputs() : getInputs(); }
  }];
  let hasVerifier = 1;
}

def Exec_ExchangeOp : Exec_Op<"exchange", [AttrSizedOperandSegments]> {
  let summary = "Starts a `dist.exchange` on contiguous views";
  let description = "Until the wait nothing may write what it sends, or touch what it receives.";
  let arguments = (ins StrAttr:$axis, Arg<Variadic<AnyStridedMemRef>, "", [MemRead]>:$inputs,
                       Arg<Variadic<AnyStridedMemRef>, "", [MemWrite]>:$outputs,
                       DenseI64ArrayAttr:$send_peers, DenseI64ArrayAttr:$send_slots,
                       DenseI64ArrayAttr:$receive_peers, DenseI64ArrayAttr:$receive_slots);
  let results = (outs Exec_TicketType:$ticket);
  let assemblyFormat = [{
    $axis `send` `(` $inputs `)` `to` $send_peers `slots` $send_slots `receive` `(` $outputs `)` `from`
    $receive_peers `slots` $receive_slots attr-dict `:` functional-type($inputs, $outputs)
  }];
  let hasVerifier = 1;
}

def Exec_WaitOp : Exec_Op<"wait"> {
  let summary = "Waits for a collective to end";
  let arguments = (ins Exec_TicketType:$ticket);
  let assemblyFormat = "$ticket attr-dict";
}

def Exec_LoopOp : Exec_Op<"loop", [NoTerminator, SingleBlock]> {
  let summary = "Repeats commands while a flag is set. More than `max_trips` trips are an error";
  let arguments = (ins StrAttr:$name, MemRefRankOf<[I1], [0]>:$flag, I64Attr:$max_trips);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$name $flag `max_trips` $max_trips attr-dict `:` type($flag) $region";
}

def Exec_BranchOp : Exec_Op<"branch", [NoTerminator, SingleBlock]> {
  let summary = "Runs one of two lists of commands, as a flag says";
  let arguments = (ins MemRefRankOf<[I1], [0]>:$flag);
  let regions = (region SizedRegion<1>:$then_region, SizedRegion<1>:$else_region);
  let assemblyFormat = "$flag attr-dict `:` type($flag) $then_region `else` $else_region";
}
