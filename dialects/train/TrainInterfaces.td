// What passes know about an op. They ask through these interfaces and never by the op's name.

#ifndef DTC_TRAIN_INTERFACES_TD
#define DTC_TRAIN_INTERFACES_TD

include "mlir/IR/OpBase.td"

class Train_Interface<string name> : OpInterface<name> {
  let cppNamespace = "::dtc::train";
}

def Train_Differentiable : Train_Interface<"Differentiable"> {
  let description = "An op with a reverse-mode gradient.";
  let methods = [InterfaceMethod<[{
      Builds each operand's gradient from that of the first result. Entries that are null or
      missing at the end get none. Whatever turns out not to be needed is erased afterwards.
    }], "::dtc::train::Terms", "differentiate", (ins "::dtc::train::Term":$gradient)>];
}

def Train_Decomposable : Train_Interface<"Decomposable"> {
  let description = "An op that back ends see only as simpler ops.";
  let methods = [InterfaceMethod<
      "Builds the results from simpler ops, or returns nothing if this op is simple enough.",
      "::dtc::train::Terms", "decompose", (ins "::dtc::train::TermBuilder &":$term)>];
}

def Train_Stochastic : Train_Interface<"Stochastic"> {
  let description = "An op that draws random numbers in training, and none in evaluation.";
  let methods = [
    InterfaceMethod<"The share of elements dropped.", "double", "getRate">,
    InterfaceMethod<"Sets that share.", "void", "setRate", (ins "double":$rate)>,
    InterfaceMethod<"The key, which models leave out.", "::mlir::MutableOperandRange",
                    "getRandomKeyMutable">];
}

def Train_Modal : Train_Interface<"Modal"> {
  let description = "An op that computes something else in training than in evaluation.";
  let methods = [InterfaceMethod<"Turns the op, as a model spells it, into its training form.",
                                 "void", "enterTraining">];
}

def Train_Indexing : Train_Interface<"Indexing"> {
  let description = "An op that needs one of its operands to hold indices within a range.";
  let methods = [InterfaceMethod<"That operand and its range.", "::dtc::train::IndexRange",
                                 "getIndexRange">];
}

def Train_Costly : Train_Interface<"Costly"> {
  let description = "An op that does much more work than it has elements.";
  let methods = [InterfaceMethod<"Its floating-point operations on so many rows.", "double",
                                 "countFlops", (ins "int64_t":$rows)>];
}

def Train_Windowed : Train_Interface<"Windowed"> {
  let description = "A convolution or a pooling, or one of their gradients.";
  let methods = [InterfaceMethod<"How the forward op's window moves along each spatial axis.",
                                 "::dtc::train::Window", "getWindow">];
}

def Train_Shardable : Train_Interface<"Shardable"> {
  let description = "An op that ranks can run on pieces of its tensors. Pointwise ops all can.";
  let methods = [
    InterfaceMethod<[{
        How the op runs if the tensor at `position` is so split. Operands count first, then results.
        Nothing if it cannot run so, unless its decomposition can.
      }], "std::optional<::dtc::train::Sharding>", "shard",
      (ins "unsigned":$position, "::dtc::train::Split":$split, "int64_t":$ranks)>,
    InterfaceMethod<[{
        For an op that cares where its piece lies: changes the op, whose types are already local, or
        builds results that replace it. `piece` is that of its first split tensor.
      }], "::dtc::train::Terms", "localize", (ins "::dtc::train::Piece &":$piece), "",
      "return {};">];
}

defvar HasSharding = DeclareOpInterfaceMethods<Train_Shardable>;
defvar HasShardingByPlace = DeclareOpInterfaceMethods<Train_Shardable, ["localize"]>;
defvar HasCost = DeclareOpInterfaceMethods<Train_Costly>;
defvar HasWindow = DeclareOpInterfaceMethods<Train_Windowed>;
defvar HasIndices = DeclareOpInterfaceMethods<Train_Indexing>;
defvar HasTrainingForm = DeclareOpInterfaceMethods<Train_Modal>;
defvar HasGradient = DeclareOpInterfaceMethods<Train_Differentiable>;
defvar HasDecomposition = DeclareOpInterfaceMethods<Train_Decomposable>;

class Train_Trait<string name> : NativeOpTrait<name> {
  let cppNamespace = "::dtc::train";
}

// Each element of the result depends on the same element of each operand.
def Train_Pointwise : Train_Trait<"Pointwise">;
// As far as sharding goes it is pointwise, though some operands may be scalars.
def Train_SplitsAlike : Train_Trait<"SplitsAlike">;
// The result is the operand's memory under other sizes and strides.
def Train_View : Train_Trait<"View">;
// Back ends run the op through a library or a hand-written kernel, not generated code.
def Train_LibraryCall : Train_Trait<"LibraryCall">;
// Mixed precision's white, black and grey lists.
def Train_PrefersLow : Train_Trait<"PrefersLow">;
def Train_NeedsFloat32 : Train_Trait<"NeedsFloat32">;
def Train_FollowsInputs : Train_Trait<"FollowsInputs">;
// Only the first operand and the first result go low.
def Train_KeepsRestInFloat32 : Train_Trait<"KeepsRestInFloat32">;
// Passes make the op. It is not part of the model syntax, and may change between releases.
def Train_Internal : Train_Trait<"Internal">;

#endif // DTC_TRAIN_INTERFACES_TD
