#pragma once

#include "dtc/Model.h"

namespace dtc::compiler {

/// Megatron's column and row layers. A cut of the outputs, then one of the inputs, needs one sum.
enum class Cut : std::uint8_t { Outputs, Inputs };

/// A linear layer whose parameters are marked for tensor parallelism.
inline Value splitLinear(const Value &x, const Value &weight, const std::optional<Value> &bias,
                         Cut cut, WeightLayout layout = WeightLayout::OutIn,
                         std::int64_t groups = 1) {
  const bool cutsOutputs = cut == Cut::Outputs;
  weight.split(cutsOutputs == (layout == WeightLayout::OutIn) ? 0 : 1, groups);
  if (bias && cutsOutputs)
    bias->split(0, groups);
  else if (bias)
    bias->unsplit();
  return linear(x, weight, bias, layout);
}

} // namespace dtc::compiler
