// DEFINE: %{masks} = --dtc-interpret=states --dtc-check-compiled -o %t \
// DEFINE:   | sed 's/true/X/g; s/false/./g; s/], \[/ /g; s/, //g; s/[][]//g' | FileCheck %s

// Each tap keeps two of its four input channels. The weight with three is left dense.
// RUN: dtc-opt %s --dtc-training-step=batch-size=2 --dtc-asp %{masks} --implicit-check-not=narrow:mask
// CHECK: @w:mask = .X X. X. .X{{$}}

train.input @x : tensor<?x3x3xf32>
train.state parameter @narrow : tensor<4x3x2xf32> = #train.normal<0.5>
train.state parameter @w : tensor<1x4x2xf32>
    = dense<[[[0.1, 9.0], [-0.9, 7.0], [0.5, 6.0], [-0.2, -8.0]]]> : tensor<1x4x2xf32>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x3x3xf32>
  %narrow = train.read @narrow : tensor<4x3x2xf32>
  %w = train.read @w : tensor<1x4x2xf32>
  %0 = train.convolution %x, %narrow : (tensor<?x3x3xf32>, tensor<4x3x2xf32>) -> tensor<?x2x4xf32>
  %1 = train.convolution %0, %w : (tensor<?x2x4xf32>, tensor<1x4x2xf32>) -> tensor<?x1x1xf32>
  %2 = train.mean %1 over [0, 1, 2] : (tensor<?x1x1xf32>) -> tensor<f32>
  return %2 : tensor<f32>
}
