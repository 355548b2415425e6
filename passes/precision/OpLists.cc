#include "passes/precision/OpLists.h"

#include "dialects/train/Train.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {
namespace {

struct Spelling {
  StringRef op;
  /// Separated by spaces.
  StringRef otherNames;
};

/// Paddle's names for dtc's ops. In Paddle a linear layer is a matmul.
constexpr auto kSpellings = std::to_array<Spelling>({
    {"add", "elementwise_add add_n"},
    {"attention", "flash_attn flash_attention scaled_dot_product_attention"},
    {"average_pool", "pool2d pool3d"},
    {"broadcast", "expand expand_v2"},
    {"convolution", "conv2d conv3d depthwise_conv2d"},
    {"cross_entropy", "cross_entropy2 cross_entropy_with_softmax softmax_with_cross_entropy "
                      "c_softmax_with_cross_entropy"},
    {"div", "elementwise_div divide"},
    {"embedding", "lookup_table lookup_table_v2 c_embedding"},
    {"gather", "take_along_axis"},
    {"gelu_tanh", "gelu"},
    {"linear", "matmul matmul_v2 fc fused_gemm_epilogue"},
    {"matmul", "matmul_v2 bmm einsum"},
    {"max", "elementwise_max maximum"},
    {"max_pool", "max_pool2d_with_index pool2d pool3d"},
    {"mean", "reduce_mean"},
    {"min", "elementwise_min minimum"},
    {"mul", "elementwise_mul multiply"},
    {"reduce", "reduce_sum reduce_max sum"},
    {"reshape", "reshape2 flatten flatten2 squeeze squeeze2 unsqueeze unsqueeze2"},
    {"rms_norm", "fused_rms_norm"},
    {"rotary", "fused_rotary_position_embedding"},
    {"select", "where"},
    {"silu", "swish"},
    {"slice", "split"},
    {"sub", "elementwise_sub subtract"},
    {"transpose", "transpose2"},
});

/// Ops on Paddle's own lists that dtc lacks. A job written for Paddle may well name them.
constexpr StringRef kPaddleOnly =
    "acos asin atanh bicubic_interp bicubic_interp_v2 bilinear_interp "
    "bilinear_interp_v2 c_allreduce_sum c_concat c_identity conv2d_transpose "
    "cos_sim cosh cumprod cumsum dist elementwise_floordiv elementwise_mod "
    "elementwise_pow erfinv expm1 fill_constant frobenius_norm fused_attention fused_feedforward "
    "fused_multi_transformer group_norm huber_loss instance_norm leaky_relu linear_interp "
    "linear_interp_v2 log10 log2 log_loss log_softmax margin_cross_entropy "
    "nearest_interp nearest_interp_v2 nll_loss p_norm pad pad2d pnorm pow prod "
    "reciprocal reduce_min reduce_prod relu6 renorm rsqrt scale scatter "
    "sigmoid_cross_entropy_with_logits sign sinh soft_relu softplus square stack tan tanh_shrink "
    "top_k top_k_v2 trilinear_interp trilinear_interp_v2 triplet_margin_loss";

bool hasWord(StringRef words, StringRef word) {
  return llvm::is_contained(llvm::split(words, ' '), word);
}

/// The ops of the model syntax that the name stands for.
SmallVector<RegisteredOperationName> opsNamed(StringRef name, MLIRContext *context) {
  SmallVector<RegisteredOperationName> ops;
  const auto add = [&](StringRef mnemonic) {
    const auto op = RegisteredOperationName::lookup(("train." + mnemonic).str(), context);
    if (op && !op->hasTrait<Internal>())
      ops.push_back(*op);
  };
  add(name);
  for (const Spelling &spelling : kSpellings)
    if (hasWord(spelling.otherNames, name))
      add(spelling.op);
  return ops;
}

bool isSquare(Operation *op) { return isa<MulOp>(op) && op->getOperand(0) == op->getOperand(1); }

/// Squares and losses are on the black list, but dtc spells a squared error with grey ops.
bool isPartOfSquaredError(Operation *op) {
  return isSquare(op) || (isa<SubOp>(op) && llvm::all_of(op->getUsers(), isSquare));
}

} // namespace

FailureOr<OpLists> OpLists::create(Location location, ArrayRef<std::string> white,
                                   ArrayRef<std::string> black) {
  OpLists lists;
  for (auto [names, list] : {std::pair(white, List::White), std::pair(black, List::Black)})
    for (const std::string &name : names)
      if (failed(lists.move(location, name, list)))
        return failure();
  return lists;
}

LogicalResult OpLists::move(Location location, StringRef name, List list) {
  const std::string entry =
      ((list == List::White ? "custom_white_list: '" : "custom_black_list: '") + name + "' ").str();
  const auto ops = opsNamed(name, location.getContext());
  if (ops.empty() && !hasWord(kPaddleOnly, name))
    return emitError(location) << entry << "is not the name of an op";
  if (ops.empty())
    emitWarning(location) << entry << "has no effect: dtc has no such op";

  for (const RegisteredOperationName op : ops) {
    if (!op.hasInterface<Differentiable>() || op.getTypeID() == TypeID::get<CastOp>())
      emitWarning(location) << entry << "has no effect: that op has no precision to choose";
    else if (list == List::White && op.getTypeID() == TypeID::get<EmbeddingOp>())
      return emitError(location) << entry << "cannot go low: its gradient adds up in fp32";
    else if (moved.try_emplace(op, list).first->second != list)
      return emitError(location) << entry << "names " << op.stripDialect()
                                 << ", which custom_white_list names too";
  }
  return success();
}

OpLists::List OpLists::of(Operation *op) const {
  if (const auto found = moved.find(op->getName()); found != moved.end())
    return found->second;
  if (op->hasTrait<PrefersLow>())
    return List::White;
  if (op->hasTrait<NeedsFloat32>() || isa<CastOp, CompareOp>(op) || isPartOfSquaredError(op))
    return List::Black;
  return op->hasTrait<FollowsInputs>() ? List::Grey : List::None;
}

} // namespace dtc
