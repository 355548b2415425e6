// What devices, costs and checks share about convolutions and poolings.
#pragma once

#include "runtime/format/Program_generated.h"

#include <cstdint>
#include <span>

namespace dtc::format {

inline constexpr std::size_t kWindowAxes = 3;

/// Over all spatial axes, for one row of the batch.
struct WindowCounts {
  explicit WindowCounts(std::span<const WindowAxis> axes);

  std::int64_t inputs = 1;
  std::int64_t outputs = 1;
  std::int64_t taps = 1;
};

/// Whether its input is the matrix of its windows already, so that it is one plain product.
bool isPointwise(const ConvolutionT &convolution);

/// The product that computes a group's result over so many rows, where `input` stands for the
/// matrix of windows [rows * outputs, groups, taps, in_channels / groups]. That has `windowType`.
MatmulT productOf(const ConvolutionT &convolution, std::int64_t rows, std::int64_t group,
                  ElementType windowType);

/// A GPU's scratch holds a weight in fp32, and then the windows of as many rows as fit, in fp32
/// too. It needs room for one row, unless the convolution is pointwise.
struct WindowScratch {
  explicit WindowScratch(const ConvolutionT &convolution);

  std::uint64_t weightBytes;
  std::uint64_t rowBytes;
};

} // namespace dtc::format
