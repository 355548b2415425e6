// RUN: dtc-opt %s --verify-roundtrip | FileCheck %s

func.func @f(%x: tensor<?x7x8x4xf32>, %w: tensor<6x2x3x2xf32>, %b: tensor<6xf32>) {
  // CHECK: train.convolution %arg0, %arg1, %arg2 stride [2, 1] padding [1, 0] end_padding [1, 2] dilation [1, 2] groups 2 :
  %0 = train.convolution %x, %w, %b groups 2 dilation [1, 2] stride [2, 1] padding [1, 0]
      end_padding [1, 2]
      : (tensor<?x7x8x4xf32>, tensor<6x2x3x2xf32>, tensor<6xf32>) -> tensor<?x4x8x6xf32>
  // A pooling's windows lie side by side unless it has a stride.
  // CHECK: train.max_pool %arg0 size [2, 3] :
  %1 = train.max_pool %x size [2, 3] : (tensor<?x7x8x4xf32>) -> tensor<?x3x2x4xf32>
  // Along the first axis, one more window would start in the padding.
  // CHECK: train.average_pool %arg0 size [2, 3] padding [1, 1] end_padding [2, 1] ceil count_padding :
  %2 = train.average_pool %x size [2, 3] count_padding ceil padding [1, 1] end_padding [2, 1]
      : (tensor<?x7x8x4xf32>) -> tensor<?x4x3x4xf32>
  return
}
