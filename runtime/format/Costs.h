// The work that a command asks for, whatever device does it.
#pragma once

#include "runtime/format/KernelAbi.h"
#include "runtime/format/Program_generated.h"

namespace dtc::format {

struct Cost {
  double flops = 0;
  /// Those of the flops that take many instructions: transcendental functions, divisions, square
  /// roots and random numbers.
  double heavyOperations = 0;
  /// With each operand read once, and each result written once.
  double bytes = 0;

  Cost &operator+=(const Cost &other) {
    flops += other.flops;
    heavyOperations += other.heavyOperations;
    bytes += other.bytes;
    return *this;
  }
};

Cost costOf(const LaunchT &launch, const Slot &slot);
Cost costOf(const SweepT &sweep, const Slot &slot);
Cost costOf(const MatmulT &matmul, const Slot &slot);
/// The flops are those of the products, on the weights that no mask hides.
Cost costOf(const AttentionT &attention, const Slot &slot);
/// Five products, since the weights are computed again.
Cost costOf(const AttentionGradientT &gradient, const Slot &slot);
/// Taps that meet the padding count too.
Cost costOf(const ConvolutionT &convolution, const Slot &slot);
Cost costOf(const PoolT &pool, const Slot &slot);
Cost costOf(const ScatterAddT &scatter, const Slot &slot);
Cost costOf(const TopKT &topK, const Slot &slot);
Cost costOf(const TapeCopyT &copy, const Slot &slot);

/// Nothing for a loop or a branch itself, for communication, and in a slot with no rows.
Cost costOf(const CommandT &command, const Slot &slot);

} // namespace dtc::format
