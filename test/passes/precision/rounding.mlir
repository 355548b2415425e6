// Generated code rounds as the interpreter does: ties to even, denormals, and the largest numbers.
// The parameters get no gradient but zero, so their 16-bit copies stay the roundings of these.

// DEFINE: %{amp} = bfloat16
// DEFINE: %{check} = dtc-opt %s --dtc-training-step='amp=%{amp} amp-level=O2 learning-rate=0' \
// DEFINE:   --dtc-check-compiled=tolerance=0 --dtc-interpret=states -o %t
// RUN: %{check} | FileCheck %s --check-prefix=BF16
// REDEFINE: %{amp} = float16
// RUN: %{check} | FileCheck %s --check-prefix=F16

// BF16: state @w:low = [256, 260, 2048, 2048, -258, 65536, {{[0-9.]+}}e-08]
// F16: state @w:low = [257, 259, 2048, 2052, -257.25, 65504, 5.96046e-08]

train.input @x : tensor<?xf32>
train.state parameter @w : tensor<7xf32>
    = dense<[257.0, 259.0, 2049.0, 2051.0, -257.25, 65519.0, 4.0e-8]> : tensor<7xf32>

func.func @model() -> tensor<f32> {
  %w = train.read @w : tensor<7xf32>
  %zeros = train.constant dense<0.0> : tensor<7xf32>
  %0 = train.mul %w, %zeros : tensor<7xf32>
  %loss = train.reduce sum %0 over [0] : (tensor<7xf32>) -> tensor<f32>
  return %loss : tensor<f32>
}
