#include "compiler/codegen/LibraryCommands.h"

#include "passes/analysis/Convolution.h"
#include "passes/analysis/MatmulGeometry.h"
#include "runtime/format/Windows.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc::compiler {
namespace {

format::Extent extentOf(ArrayRef<int64_t> shape) { return {countElements(shape), hasRows(shape)}; }
format::Extent extentOf(const MatmulGeometry::Loop &loop) { return {loop.count, loop.perRow}; }

std::vector<format::WindowAxis> axesOf(Windowed op) {
  Window window = op.getWindow();
  window.insert(window.begin(), format::kWindowAxes - window.size(), WindowAxis());
  std::vector<format::WindowAxis> axes;
  for (const WindowAxis &axis : window)
    axes.emplace_back(axis.inputs, axis.outputs, axis.taps, axis.stride, axis.dilation,
                      axis.padding, axis.endPadding);
  return axes;
}

format::PoolKind averageKind(bool countsPadding) {
  return countsPadding ? format::PoolKind::AverageWithPadding : format::PoolKind::Average;
}

class Describer {
public:
  Describer(exec::LaunchOp launch, const Addresses &addresses, int64_t maxRows,
            uint64_t scratchOffset)
      : launch(launch), addresses(addresses), maxRows(maxRows), scratchOffset(scratchOffset) {}

  format::MatmulT describe(MatmulOp op) {
    Value a = viewOf(op.getLhs());
    Value b = viewOf(op.getRhs());
    const Value c = launch.getOutputs().front();
    const Value addend = op.getAddend() ? viewOf(op.getAddend()) : Value();
    const bool hasBias = addend && addend != c;
    const Layout bias = hasBias ? layoutOf(addend) : Layout();
    // Bufferization has copied whatever would not fit.
    const MatmulGeometry loops = MatmulGeometry::of(op, layoutOf(a), layoutOf(b), layoutOf(c),
                                                    hasBias ? &bias : nullptr, maxRows)
                                     .value();
    if (loops.swapped)
      std::swap(a, b);

    format::MatmulT matmul;
    matmul.type = describeElement(op.getType());
    matmul.m = extentOf(loops.m);
    matmul.n = extentOf(loops.n);
    matmul.k = extentOf(loops.k);
    matmul.a = matrix(a, loops.m.a, loops.k.a);
    matmul.b = matrix(b, loops.k.b, loops.n.b);
    matmul.c = matrix(c, loops.m.c, loops.n.c);
    for (const MatmulGeometry::Loop &loop : loops.batch)
      matmul.batch.emplace_back(extentOf(loop), loop.a, loop.b, loop.c);
    matmul.accumulate = addend == c;
    if (hasBias)
      matmul.bias = static_cast<int64_t>(addresses.of(addend));
    return matmul;
  }

  format::AttentionT describe(AttentionOp op) {
    return attention(op, launch.getOutputs()[0], launch.getOutputs()[1]);
  }

  format::AttentionGradientT describe(AttentionGradientOp op) {
    format::AttentionGradientT gradient;
    gradient.forward = std::make_unique<format::AttentionT>(
        attention(op, viewOf(op.getOutput()), viewOf(op.getLogSumExp())));
    gradient.output_gradient = heads(viewOf(op.getOutputGradient()));
    gradient.query_gradient = heads(launch.getOutputs()[0]);
    gradient.key_gradient = heads(launch.getOutputs()[1]);
    gradient.value_gradient = heads(launch.getOutputs()[2]);
    return gradient;
  }

  format::ConvolutionT describe(ConvolutionOp op) {
    format::ConvolutionT command = convolution(op, format::ConvolutionResult::Output);
    if (op.getBias())
      command.bias = static_cast<int64_t>(addressOf(op.getBias()));
    return command;
  }
  format::ConvolutionT describe(ConvolutionInputGradientOp op) {
    return convolution(op, format::ConvolutionResult::InputGradient);
  }
  format::ConvolutionT describe(ConvolutionWeightGradientOp op) {
    return convolution(op, format::ConvolutionResult::WeightGradient);
  }

  format::PoolT describe(MaxPoolOp op) {
    return pool(op, format::PoolKind::Max, op.getInput(), op);
  }
  format::PoolT describe(MaxPoolGradientOp op) {
    return pool(op, format::PoolKind::Max, op.getInput(), op.getOutputGradient());
  }
  format::PoolT describe(AveragePoolOp op) {
    return pool(op, averageKind(op.getCountPadding()), op.getInput(), op);
  }
  format::PoolT describe(AveragePoolGradientOp op) {
    return pool(op, averageKind(op.getCountPadding()), op, op.getOutputGradient());
  }

  format::ScatterAddT describe(ScatterAddOp op) {
    format::ScatterAddT scatter;
    scatter.count = extentOf(shapeOf(op.getIndices()));
    scatter.destination_rows = shapeOf(op.getTable())[0];
    scatter.width = shapeOf(op.getTable())[1];
    scatter.skipped_index = op.getPadding().value_or(-1);
    scatter.indices = addresses.of(viewOf(op.getIndices()));
    scatter.updates = addresses.of(viewOf(op.getUpdates()));
    scatter.destination = addresses.of(launch.getOutputs().front());
    return scatter;
  }

  format::TopKT describe(TopKOp op) {
    format::TopKT top;
    top.count = countElements(shapeOf(op));
    top.values = addresses.of(viewOf(op.getInput()));
    top.k = addresses.of(viewOf(op.getCount()));
    top.mask = addresses.of(launch.getOutputs().front());
    return top;
  }

  format::TapeCopyT describe(TapeReadOp op) { return tapeCopy(op, launch.getOutputs().front()); }
  format::TapeCopyT describe(TapeWriteOp op) { return tapeCopy(op, viewOf(op.getValue())); }

private:
  format::ConvolutionT convolution(Windowed op, format::ConvolutionResult result) {
    const Convolution tensors = *Convolution::of(op);
    return {.result = result,
            .type = describeElement(tensors.input.getType()),
            .batch = extentOf(shapeOf(tensors.input).take_front()),
            .axes = axesOf(op),
            .groups = tensors.groups,
            .in_channels = shapeOf(tensors.input).back(),
            .out_channels = shapeOf(tensors.output).back(),
            .input = addressOf(tensors.input),
            .weight = addressOf(tensors.weight),
            .output = addressOf(tensors.output),
            .scratch = scratchOffset,
            .scratch_bytes = tensors.scratchBytes(maxRows)};
  }

  format::PoolT pool(Windowed op, format::PoolKind kind, Value input, Value output) {
    const Value result = op->getResult(0);
    return {.kind = kind,
            .type = describeElement(input.getType()),
            .batch = extentOf(shapeOf(input).take_front()),
            .axes = axesOf(op),
            .channels = shapeOf(input).back(),
            .input = addressOf(input),
            .output = addressOf(output),
            .input_gradient = result == output ? -1 : static_cast<int64_t>(addressOf(result))};
  }

  /// Of an operand, or of the only result.
  uint64_t addressOf(Value value) {
    return addresses.of(isa<OpResult>(value) ? launch.getOutputs().front() : viewOf(value));
  }

  template <typename Op>
  format::TapeCopyT tapeCopy(Op op, Value entry) {
    const RankedTensorType tape = op.getTape().getType();
    format::TapeCopyT copy;
    copy.to_tape = std::is_same_v<Op, TapeWriteOp>;
    copy.rows = extentOf(tape.getShape().drop_back(2));
    copy.entries = tape.getDimSize(tape.getRank() - 2);
    copy.entry_bytes = tape.getShape().back() * byteWidth(tape.getElementType());
    copy.tape = addresses.of(viewOf(op.getTape()));
    copy.index = addresses.of(viewOf(op.getIndex()));
    copy.value = addresses.of(entry);
    return copy;
  }

  Value viewOf(Value argument) {
    return launch.getInputs()[cast<BlockArgument>(argument).getArgNumber()];
  }

  format::Matrix matrix(Value view, int64_t rowStride, int64_t columnStride) const {
    return {addresses.of(view), rowStride, columnStride};
  }

  format::Heads heads(Value view) const {
    const Shape strides = layoutOf(view).strides;
    return {addresses.of(view), strides[0], strides[1], strides[2]};
  }

  /// A size of 1 stands for all places along its axis.
  format::Heads mask(Value view) const {
    const Shape strides = layoutOf(view).strides;
    const auto stride = [&](int axis) { return shapeOf(view)[axis] == 1 ? 0 : strides[axis]; };
    return {addresses.of(view), stride(0), stride(2), stride(1)};
  }

  template <typename Op>
  format::AttentionT attention(Op op, Value output, Value logSumExp) {
    const ArrayRef<int64_t> query = shapeOf(op.getQuery());
    const ArrayRef<int64_t> key = shapeOf(op.getKey());
    format::AttentionT attention;
    attention.type = describeElement(op.getQuery().getType());
    attention.batch = extentOf(query.take_front());
    attention.query_length = query[1];
    attention.key_length = key[1];
    attention.heads = query[2];
    attention.all_heads = op.getAllHeads();
    attention.key_value_heads = key[2];
    attention.head_size = query[3];
    attention.scale = static_cast<float>(op.getScale());
    attention.causal = op.getCausal();
    if (op.getRandomKey()) {
      attention.dropout = static_cast<float>(op.getRate());
      attention.random_key = addresses.of(viewOf(op.getRandomKey()));
    }
    if (op.getMask()) {
      attention.masked = true;
      attention.mask = mask(viewOf(op.getMask()));
    }
    attention.query = heads(viewOf(op.getQuery()));
    attention.key = heads(viewOf(op.getKey()));
    attention.value = heads(viewOf(op.getValue()));
    attention.output = heads(output);
    attention.log_sum_exp = addresses.of(logSumExp);
    return attention;
  }

  exec::LaunchOp launch;
  const Addresses &addresses;
  int64_t maxRows;
  uint64_t scratchOffset;
};

} // namespace

format::ElementType describeElement(Type shaped) {
  using format::ElementType;
  return TypeSwitch<Type, ElementType>(cast<ShapedType>(shaped).getElementType())
      .Case([](Float32Type) { return ElementType::F32; })
      .Case([](Float64Type) { return ElementType::F64; })
      .Case([](BFloat16Type) { return ElementType::BF16; })
      .Case([](Float16Type) { return ElementType::F16; })
      .Default(
          [](Type integer) { return integer.isInteger(1) ? ElementType::Bool : ElementType::I64; });
}

format::OperationUnion describeLibraryCall(exec::LaunchOp launch, Operation *call,
                                           const Addresses &addresses, int64_t maxRows,
                                           uint64_t scratchOffset) {
  Describer describer(launch, addresses, maxRows, scratchOffset);
  return TypeSwitch<Operation *, format::OperationUnion>(call)
      .Case<MatmulOp, AttentionOp, AttentionGradientOp, ConvolutionOp, ConvolutionInputGradientOp,
            ConvolutionWeightGradientOp, MaxPoolOp, MaxPoolGradientOp, AveragePoolOp,
            AveragePoolGradientOp, ScatterAddOp, TopKOp, TapeReadOp, TapeWriteOp>(
          [&](auto op) { return asOperation(describer.describe(op)); });
}

} // namespace dtc::compiler
