#pragma once

#include "runtime/cuda/Products.h"

namespace dtc::runtime::gpu {

/// Unfolds the windows of as many rows as the scratch holds, and multiplies them. Narrow groups,
/// whose products would be tiny, have kernels of their own.
void runConvolution(Gpu &gpu, Products &products, const format::ConvolutionT &convolution,
                    const format::Slot &slot);

} // namespace dtc::runtime::gpu
