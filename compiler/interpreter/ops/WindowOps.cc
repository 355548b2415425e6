#include "compiler/interpreter/Frame.h"

#include <cmath>

using namespace mlir;
using namespace dtc::train;

namespace dtc::interpreter {
namespace {

/// A tap of a window, and the place in the input that it meets, without a channel.
struct Meeting {
  Shape tap;
  Shape place;
};

Shape with(Index place, int64_t channel) {
  Shape index(place);
  index.push_back(channel);
  return index;
}

/// The window at one place of the output.
struct Meetings {
  Meetings(const Window &window, Index output) {
    const Shape size =
        llvm::map_to_vector(window, [](const WindowAxis &axis) { return axis.taps; });
    forEachIndex(size, [&](Index tap) {
      Shape place{output.front()};
      bool isInInput = true;
      bool isInPadding = true;
      for (auto [axis, p, t] : llvm::zip(window, output.drop_front(), tap)) {
        place.push_back((p * axis.stride) + (t * axis.dilation) - axis.padding);
        isInInput &= place.back() >= 0 && place.back() < axis.inputs;
        isInPadding &= place.back() < axis.inputs + axis.endPadding;
      }
      countWithPadding += isInPadding ? 1 : 0;
      if (isInInput)
        inInput.push_back({Shape(tap), std::move(place)});
    });
  }

  std::vector<Meeting> inInput;
  int64_t countWithPadding = 0;
};

void forEachWindow(Windowed op, const Tensor &output,
                   function_ref<void(Index place, const Meetings &)> visit) {
  const Window window = op.getWindow();
  forEachIndex(ArrayRef(output.shape).drop_back(),
               [&](Index place) { visit(place, Meetings(window, place)); });
}

/// One term of a convolution is output[out] += input[in] * weight[out, within, tap...].
struct Product {
  /// Among the elements of the input and of the output.
  int64_t input;
  int64_t output;
  int64_t out;
  int64_t within;
  Index tap;
};

template <typename Op>
void forEachProduct(Op op, const Tensor &input, const Tensor &output,
                    function_ref<void(const Product &)> visit) {
  const int64_t inPerGroup = input.shape.back() / op.getGroups();
  const int64_t outPerGroup = output.shape.back() / op.getGroups();
  forEachWindow(op, output, [&](Index place, const Meetings &meetings) {
    const int64_t outputLine = flatten(with(place, 0), output.shape);
    for (const Meeting &meeting : meetings.inInput) {
      const int64_t inputLine = flatten(with(meeting.place, 0), input.shape);
      for (int64_t out = 0; out < output.shape.back(); ++out)
        for (int64_t within = 0; within < inPerGroup; ++within)
          visit({inputLine + (out / outPerGroup * inPerGroup) + within, outputLine + out, out,
                 within, meeting.tap});
    }
  });
}

double weightOf(const Tensor &weight, const Product &product) {
  Shape index{product.out, product.within};
  llvm::append_range(index, product.tap);
  return weight[index].real;
}

void interpret(ConvolutionOp op, Frame &frame) {
  const Tensor &input = frame[op.getInput()];
  const Tensor &weight = frame[op.getWeight()];
  Tensor output = frame.zerosLike(op);
  if (op.getBias())
    forEachIndex(output.shape,
                 [&](Index index) { output[index] = frame[op.getBias()][index.back()]; });
  forEachProduct(op, input, output, [&](const Product &product) {
    output.elements[product.output].real +=
        input.elements[product.input].real * weightOf(weight, product);
  });
  frame.set(op, std::move(output));
}

void interpret(ConvolutionInputGradientOp op, Frame &frame) {
  const Tensor &output = frame[op.getOutputGradient()];
  const Tensor &weight = frame[op.getWeight()];
  Tensor input = frame.zerosLike(op);
  forEachProduct(op, input, output, [&](const Product &product) {
    input.elements[product.input].real +=
        output.elements[product.output].real * weightOf(weight, product);
  });
  frame.set(op, std::move(input));
}

void interpret(ConvolutionWeightGradientOp op, Frame &frame) {
  const Tensor &output = frame[op.getOutputGradient()];
  const Tensor &input = frame[op.getInput()];
  Tensor weight = frame.zerosLike(op);
  forEachProduct(op, input, output, [&](const Product &product) {
    Shape index{product.out};
    llvm::append_range(index, product.tap);
    index.push_back(product.within);
    weight[index].real += output.elements[product.output].real * input.elements[product.input].real;
  });
  frame.set(op, std::move(weight));
}

/// Calls `visit(index in the output, index in the input of the first largest element)`, for each
/// window that meets the input.
void forEachMaximum(Windowed op, const Tensor &input, const Tensor &output,
                    function_ref<void(Index, Index)> visit) {
  forEachWindow(op, output, [&](Index place, const Meetings &meetings) {
    for (int64_t channel = 0; channel < input.shape.back() && !meetings.inInput.empty();
         ++channel) {
      const auto first = llvm::max_element(meetings.inInput, [&](auto &lhs, auto &rhs) {
        const double x = input[with(lhs.place, channel)].real;
        const double y = input[with(rhs.place, channel)].real;
        return x < y || (!std::isnan(x) && std::isnan(y));
      });
      visit(with(place, channel), with(first->place, channel));
    }
  });
}

void interpret(MaxPoolOp op, Frame &frame) {
  const Tensor &input = frame[op.getInput()];
  Tensor output = frame.zerosLike(op);
  llvm::fill(output.elements, -HUGE_VAL);
  forEachMaximum(op, input, output, [&](Index to, Index from) { output[to] = input[from]; });
  frame.set(op, std::move(output));
}

void interpret(MaxPoolGradientOp op, Frame &frame) {
  const Tensor &output = frame[op.getOutputGradient()];
  Tensor input = frame.zerosLike(op);
  forEachMaximum(op, frame[op.getInput()], output,
                 [&](Index from, Index to) { input[to].real += output[from].real; });
  frame.set(op, std::move(input));
}

/// Calls `visit(index in the output, index in the input, count)` for each term of each mean.
template <typename Op>
void forEachShare(Op op, const Tensor &output, function_ref<void(Index, Index, double)> visit) {
  forEachWindow(op, output, [&](Index place, const Meetings &meetings) {
    const int64_t count =
        op.getCountPadding() ? meetings.countWithPadding : std::ssize(meetings.inInput);
    for (const Meeting &meeting : meetings.inInput)
      for (int64_t channel = 0; channel < output.shape.back(); ++channel)
        visit(with(place, channel), with(meeting.place, channel), static_cast<double>(count));
  });
}

void interpret(AveragePoolOp op, Frame &frame) {
  const Tensor &input = frame[op.getInput()];
  Tensor output = frame.zerosLike(op);
  forEachShare(op, output, [&](Index to, Index from, double count) {
    output[to].real += input[from].real / count;
  });
  frame.set(op, std::move(output));
}

void interpret(AveragePoolGradientOp op, Frame &frame) {
  const Tensor &output = frame[op.getOutputGradient()];
  Tensor input = frame.zerosLike(op);
  forEachShare(op, output, [&](Index from, Index to, double count) {
    input[to].real += output[from].real / count;
  });
  frame.set(op, std::move(input));
}

} // namespace

void OpTable::addWindowOps() {
  add<ConvolutionOp, ConvolutionInputGradientOp, ConvolutionWeightGradientOp, MaxPoolOp,
      MaxPoolGradientOp, AveragePoolOp, AveragePoolGradientOp>(
      [](auto op, Frame &frame) { interpret(op, frame); });
}

} // namespace dtc::interpreter
