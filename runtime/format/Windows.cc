#include "runtime/format/Windows.h"

#include "runtime/format/Sizes.h"

#include <algorithm>

namespace dtc::format {

WindowCounts::WindowCounts(std::span<const WindowAxis> axes) {
  for (const WindowAxis &axis : axes) {
    inputs *= axis.inputs();
    outputs *= axis.outputs();
    taps *= axis.taps();
  }
}

bool isPointwise(const ConvolutionT &convolution) {
  return convolution.groups == 1 &&
         std::ranges::all_of(convolution.axes, [](const WindowAxis &axis) {
           return axis.taps() == 1 && axis.stride() == 1 && axis.padding() == 0 &&
                  axis.outputs() == axis.inputs();
         });
}

MatmulT productOf(const ConvolutionT &convolution, std::int64_t rows, std::int64_t group,
                  ElementType windowType) {
  const WindowCounts counts(convolution.axes);
  const Extent places(rows * counts.outputs, false);
  const Extent terms(counts.taps * convolution.in_channels / convolution.groups, false);
  const Extent columns(convolution.out_channels / convolution.groups, false);
  const std::uint64_t skipped = group * columns.count() * byteWidth(convolution.type);
  const Matrix windows(convolution.input + (group * terms.count() * byteWidth(windowType)),
                       convolution.groups * terms.count(), 1);
  const Matrix weight(convolution.weight + (skipped * terms.count()), terms.count(), 1);
  const Matrix output(convolution.output + skipped, convolution.out_channels, 1);
  const auto transposed = [](const Matrix &matrix) {
    return Matrix(matrix.offset(), 1, matrix.row_stride());
  };

  MatmulT product{.type = convolution.type};
  auto operands = std::tie(product.m, product.n, product.k, product.a, product.b, product.c);
  if (convolution.result == ConvolutionResult::InputGradient)
    operands = std::tuple(places, terms, columns, output, weight, windows);
  else if (convolution.result == ConvolutionResult::WeightGradient)
    operands = std::tuple(columns, terms, places, transposed(output), windows, weight);
  else
    operands = std::tuple(places, columns, terms, windows, transposed(weight), output);
  if (convolution.bias >= 0)
    product.bias = convolution.bias + static_cast<std::int64_t>(skipped);
  return product;
}

WindowScratch::WindowScratch(const ConvolutionT &convolution) {
  const WindowCounts counts(convolution.axes);
  const std::uint64_t windowBytes = counts.taps * convolution.in_channels * sizeof(float);
  weightBytes = windowBytes / convolution.groups * convolution.out_channels;
  rowBytes = windowBytes * counts.outputs;
}

} // namespace dtc::format
