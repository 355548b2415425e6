// What the kernels of convolutions and poolings are given. A pixel is a row of the batch and a
// position in it, and tensors are matrices [pixels, channels].
#pragma once

#include "runtime/cpu/kernels/Kernels.h"

#include <array>

namespace dtc::runtime {

/// Pairs each place on a grid of target pixels with a window of source pixels.
struct Walk {
  struct Axis {
    std::int64_t places = 1;
    std::int64_t taps = 1;
    /// Place p and tap t meet at origin + p * step + t * tapStep, if that is in [0, sources).
    std::int64_t sources = 1;
    std::int64_t origin = 0;
    std::int64_t step = 1;
    std::int64_t tapStep = 1;
    /// From one place to the next, in target pixels.
    std::int64_t targetStride = 0;
    /// From one tap to the next, in the weight's taps.
    std::int64_t weightStride = 0;
  };

  std::int64_t rows = 0;
  std::array<Axis, 3> axes;
  std::int64_t firstTarget = 0;
  std::int64_t targetsPerRow = 1;
  std::int64_t firstWeightTap = 0;

  std::int64_t placesPerRow() const { return axes[0].places * axes[1].places * axes[2].places; }
  std::int64_t sourcesPerRow() const { return axes[0].sources * axes[1].sources * axes[2].sources; }
  std::int64_t places() const { return rows * placesPerRow(); }
  std::int64_t taps() const { return axes[0].taps * axes[1].taps * axes[2].taps; }
};

/// target[place, j] = bias[j] + the sum of source[place's tap, i] * weight[tap, i, j]. That is a
/// convolution of one group, or one phase of its input's gradient. A depthwise one has a `depth` of
/// 1, and takes source[place's tap, j].
struct Correlation {
  Walk walk;
  /// The ranges of i and j.
  std::int64_t depth = 0;
  std::int64_t columns = 0;
  Strided source;
  Strided target;
  /// That of the weight's first tap. Each next one is `tapStride` elements on.
  Strided weight;
  std::int64_t tapStride = 0;
  Strided bias;

  std::int64_t terms() const { return walk.taps() * depth; }
};

/// A task takes at most so many columns of a correlation, so many places of its target, and so many
/// terms of its weight's gradient.
inline constexpr std::int64_t kCorrelationColumns = 192;
inline constexpr std::int64_t kCorrelationPlaces = 480;
inline constexpr std::int64_t kCorrelationTerms = 192;

struct Pooling {
  Walk walk;
  bool isMax = false;
  /// If padding counts towards an average: the same walk, with its padding for sources.
  const Walk *padded = nullptr;
  std::int64_t columns = 0;
  Strided source;
  /// Or its gradient.
  Strided target;
  Strided sourceGradient;
};

} // namespace dtc::runtime
