// Ops that work element by element. Operands have one shape: broadcasting is explicit.

class Train_SameTypeOp<string mnemonic, string what, Type type, list<Trait> traits>
    : Train_InferredOp<mnemonic, traits # [Train_Pointwise]> {
  let summary = what;
  let results = (outs type:$result);
  let extraClassDefinition = sameTypeInference;
}

class Train_UnaryOp<string mnemonic, string what, list<Trait> traits = [HasGradient],
                    Type type = Train_FloatTensor>
    : Train_SameTypeOp<mnemonic, what, type, traits> {
  let arguments = (ins type:$input);
  let assemblyFormat = "$input attr-dict `:` custom<Types>(type($input), type($result))";
}

class Train_BinaryOp<string mnemonic, string what, Type type,
                     list<Trait> traits = [Train_FollowsInputs, HasGradient]>
    : Train_SameTypeOp<mnemonic, what, type, traits> {
  let arguments = (ins type:$lhs, type:$rhs);
  let assemblyFormat =
      "$lhs `,` $rhs attr-dict `:` custom<Types>(type($lhs), type($rhs), type($result))";
}

def Train_AddOp : Train_BinaryOp<"add", "lhs + rhs", Train_NumberTensor> {
  let hasCanonicalizeMethod = 1;
}
def Train_SubOp : Train_BinaryOp<"sub", "lhs - rhs", Train_NumberTensor>;
def Train_MulOp : Train_BinaryOp<"mul", "lhs * rhs", Train_NumberTensor>;
def Train_DivOp : Train_BinaryOp<"div", "lhs / rhs", Train_FloatTensor>;
def Train_MaxOp : Train_BinaryOp<"max", "The larger operand, or NaN if either is; ties share the "
                                        "gradient", Train_NumberTensor>;
def Train_MinOp : Train_BinaryOp<"min", "The smaller operand, or NaN if either is; ties share the "
                                        "gradient", Train_NumberTensor>;
def Train_AndOp : Train_BinaryOp<"and", "lhs and rhs", Train_BoolTensor, []>;
def Train_OrOp : Train_BinaryOp<"or", "lhs or rhs", Train_BoolTensor, []>;
def Train_DeriveKeyOp : Train_BinaryOp<"derive_key", "A new random key, hashed from two numbers",
                                       Train_IndexTensor, [Train_Internal]>;

def Train_NotOp : Train_UnaryOp<"not", "not input", [], Train_BoolTensor>;
def Train_NegOp : Train_UnaryOp<"neg", "-input", [Train_FollowsInputs, HasGradient]>;
def Train_AbsOp : Train_UnaryOp<"abs", "|input|, whose gradient at 0 is 0">;
def Train_ExpOp : Train_UnaryOp<"exp", "e to the power of input", [Train_NeedsFloat32, HasGradient]>;
def Train_LogOp : Train_UnaryOp<"log", "The natural logarithm", [Train_NeedsFloat32, HasGradient]>;
def Train_SqrtOp : Train_UnaryOp<"sqrt", "The square root">;
def Train_TanhOp : Train_UnaryOp<"tanh", "The hyperbolic tangent", [Train_FollowsInputs, HasGradient]>;
def Train_ErfOp : Train_UnaryOp<"erf", "The error function">;
def Train_SinOp : Train_UnaryOp<"sin", "The sine">;
def Train_CosOp : Train_UnaryOp<"cos", "The cosine">;

class Train_ActivationOp<string mnemonic, string what>
    : Train_UnaryOp<mnemonic, what, [Train_FollowsInputs, HasGradient, HasDecomposition]>;

def Train_ReluOp : Train_ActivationOp<"relu", "max(input, 0), whose gradient at 0 is 0">;
def Train_SigmoidOp : Train_ActivationOp<"sigmoid", "1 / (1 + exp(-input))">;
def Train_SiluOp : Train_ActivationOp<"silu", "input * sigmoid(input)">;
def Train_GeluOp : Train_ActivationOp<"gelu", "x (1 + erf(x / sqrt(2))) / 2">;
def Train_GeluTanhOp
    : Train_ActivationOp<"gelu_tanh", "x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2">;

def Train_StopGradientOp
    : Train_UnaryOp<"stop_gradient", "The input, which gets no gradient through this op",
                    [Train_FollowsInputs, HasGradient, HasDecomposition]>;

def Train_CompareOp : Train_InferredOp<"compare", [Train_Pointwise]> {
  let summary = "Compares elements. Of all comparisons with NaN, only `ne` holds";
  let arguments = (ins Train_Predicate:$predicate, Train_NumberTensor:$lhs,
                       Train_NumberTensor:$rhs);
  let results = (outs Train_BoolTensor:$result);
  let assemblyFormat = "$predicate $lhs `,` $rhs" # functionalType;
}

def Train_UniformOp : Train_InferredOp<"uniform", [Train_Pointwise, Train_Internal]> {
  let summary = "A number in [0, 1), hashed from a line's key and a column";
  let arguments = (ins Train_IndexTensor:$line_key, Train_IndexTensor:$column);
  let results = (outs Train_TensorOf<[F32], "f32">:$result);
  let assemblyFormat = "operands" # functionalType;
}

def Train_SelectOp : Train_InferredOp<"select", [Train_Pointwise, HasGradient]> {
  let summary = "condition ? on_true : on_false";
  let arguments = (ins Train_BoolTensor:$condition, Train_Tensor:$on_true, Train_Tensor:$on_false);
  let results = (outs Train_Tensor:$result);
  let assemblyFormat = "operands" # functionalType;
}

def Train_CastOp : Train_Op<"cast", [Pure, Train_Pointwise, HasGradient]> {
  let summary = "Converts elements to another type";
  let description = [{
    Floats become integers by dropping the fraction and saturating, with 0 for NaN. Anything but
    zero becomes true, and true becomes 1.
  }];
  let arguments = (ins Train_Tensor:$input);
  let results = (outs Train_Tensor:$result);
  let assemblyFormat = "$input" # functionalType;
  let hasVerifier = 1;
  let hasFolder = 1;
}
