// What pipeline parallelism marks in a step before it cuts the step into stages.

def Train_HandoffOp
    : Train_InferredOp<"handoff", [Train_Internal, Train_SplitsAlike, HasGradient]> {
  let summary = "The input, as it passes from one part of a pipeline to another";
  let description = "Its gradient passes the other way. Part v runs on stage v modulo the stages.";
  let arguments = (ins Train_Tensor:$input, Train_Int:$from, Train_Int:$to);
  let results = (outs Train_Tensor:$result);
  let assemblyFormat =
      "$input `from` $from `to` $to attr-dict `:` custom<Types>(type($input), type($result))";
  let extraClassDefinition = sameTypeInference;
}
