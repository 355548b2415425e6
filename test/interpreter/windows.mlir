// RUN: dtc-opt %s --split-input-file --dtc-interpret='function=f' -o /dev/null \
// RUN:   | FileCheck %s --match-full-lines

// Each weight is a power of ten, so a result's digits show what met what.
func.func @f() -> (tensor<1x2x1xf32>, tensor<1x3x1xf32>, tensor<1x5x1xf32>, tensor<1x3x1xf32>) {
  %x = train.constant dense<[[[1.0], [2.0], [3.0], [4.0], [5.0]]]> : tensor<1x5x1xf32>
  %w = train.constant dense<[[[100.0, 10.0, 1.0]]]> : tensor<1x1x3xf32>
  %b = train.constant dense<0.5> : tensor<1xf32>
  %g = train.constant dense<[[[1.0], [2.0]]]> : tensor<1x2x1xf32>
  // CHECK{LITERAL}: f: result 0 = [[[123.5], [345.5]]]
  %0 = train.convolution %x, %w, %b stride [2]
      : (tensor<1x5x1xf32>, tensor<1x1x3xf32>, tensor<1xf32>) -> tensor<1x2x1xf32>
  // CHECK{LITERAL}: f: result 1 = [[[13], [24], [135]]]
  %1 = train.convolution %x, %w padding [2] end_padding [0] dilation [2]
      : (tensor<1x5x1xf32>, tensor<1x1x3xf32>) -> tensor<1x3x1xf32>
  // CHECK{LITERAL}: f: result 2 = [[[100], [10], [201], [20], [2]]]
  %2 = train.convolution_input_gradient %g, %w stride [2]
      : (tensor<1x2x1xf32>, tensor<1x1x3xf32>) -> tensor<1x5x1xf32>
  // CHECK{LITERAL}: f: result 3 = [[[7], [10], [13]]]
  %3 = train.convolution_weight_gradient %g, %x stride [2]
      : (tensor<1x2x1xf32>, tensor<1x5x1xf32>) -> tensor<1x3x1xf32>
  return %0, %1, %2, %3
      : tensor<1x2x1xf32>, tensor<1x3x1xf32>, tensor<1x5x1xf32>, tensor<1x3x1xf32>
}

// -----

// The order of the spatial axes, and of the channels in groups.
func.func @f() -> (tensor<1x1x1x1xf32>, tensor<1x1x4xf32>) {
  %image = train.constant dense<[[[[1.0, 2.0]], [[3.0, 4.0]]]]> : tensor<1x2x1x2xf32>
  %w = train.constant dense<[[[[1000.0], [100.0]], [[10.0], [1.0]]]]> : tensor<1x2x2x1xf32>
  // CHECK{LITERAL}: f: result 0 = [[[[1324]]]]
  %0 = train.convolution %image, %w
      : (tensor<1x2x1x2xf32>, tensor<1x2x2x1xf32>) -> tensor<1x1x1x1xf32>
  %x = train.constant dense<[[[1.0, 2.0, 3.0, 4.0]]]> : tensor<1x1x4xf32>
  %v = train.constant dense<[[[10.0], [1.0]], [[1.0], [10.0]], [[10.0], [1.0]], [[1.0], [10.0]]]>
      : tensor<4x2x1xf32>
  // CHECK{LITERAL}: f: result 1 = [[[12, 21, 34, 43]]]
  %1 = train.convolution %x, %v groups 2
      : (tensor<1x1x4xf32>, tensor<4x2x1xf32>) -> tensor<1x1x4xf32>
  return %0, %1 : tensor<1x1x1x1xf32>, tensor<1x1x4xf32>
}

// -----

// The windows are (padding, -6, -6), (-6, 3, NaN) and (NaN, 9, 2), and `ceil` adds one more.
func.func @f() -> (tensor<1x4x1xf32>, tensor<1x6x1xf32>) {
  %x = train.constant dense<[[[-6.0], [-6.0], [3.0], [0x7FC00000], [9.0], [2.0]]]>
      : tensor<1x6x1xf32>
  %g = train.constant dense<[[[1.0], [2.0], [4.0]]]> : tensor<1x3x1xf32>
  // CHECK{LITERAL}: f: result 0 = [[[-6], [nan], [nan], [2]]]
  %0 = train.max_pool %x size [3] stride [2] padding [1] ceil
      : (tensor<1x6x1xf32>) -> tensor<1x4x1xf32>
  // CHECK{LITERAL}: f: result 1 = [[[1], [0], [0], [6], [0], [0]]]
  %1 = train.max_pool_gradient %g, %x size [3] stride [2] padding [1]
      : (tensor<1x3x1xf32>, tensor<1x6x1xf32>) -> tensor<1x6x1xf32>
  return %0, %1 : tensor<1x4x1xf32>, tensor<1x6x1xf32>
}

// -----

// The windows are (padding, 3, 6), (6, 9, 12) and (12, padding, overhang).
func.func @f() -> (tensor<1x3x1xf32>, tensor<1x3x1xf32>, tensor<1x4x1xf32>) {
  %x = train.constant dense<[[[3.0], [6.0], [9.0], [12.0]]]> : tensor<1x4x1xf32>
  // CHECK{LITERAL}: f: result 0 = [[[4.5], [9], [12]]]
  %0 = train.average_pool %x size [3] stride [2] padding [1] ceil
      : (tensor<1x4x1xf32>) -> tensor<1x3x1xf32>
  // CHECK{LITERAL}: f: result 1 = [[[3], [9], [6]]]
  %1 = train.average_pool %x size [3] stride [2] padding [1] ceil count_padding
      : (tensor<1x4x1xf32>) -> tensor<1x3x1xf32>
  // CHECK{LITERAL}: f: result 2 = [[[1], [4], [3], [6]]]
  %2 = train.average_pool_gradient %1 size [3] stride [2] padding [1] ceil count_padding
      : (tensor<1x3x1xf32>) -> tensor<1x4x1xf32>
  return %0, %1, %2 : tensor<1x3x1xf32>, tensor<1x3x1xf32>, tensor<1x4x1xf32>
}
