// RUN: dtc-opt %s --split-input-file --dtc-check-gradients
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-meaning=pipeline=dtc-lower
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-compiled

// Windows that overlap, meet the padding and overhang it.
train.input @x : tensor<?x8x7x2xf32>
train.state parameter @w0 : tensor<3x2x1x1xf32> = #train.uniform<-0.5, 0.5>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x8x7x2xf32>
  %w0 = train.read @w0 : tensor<3x2x1x1xf32>
  %0 = train.convolution %x, %w0
      : (tensor<?x8x7x2xf32>, tensor<3x2x1x1xf32>) -> tensor<?x8x7x3xf32>
  %1 = train.max_pool %0 size [3, 3] stride [2, 2] padding [1, 1] ceil
      : (tensor<?x8x7x3xf32>) -> tensor<?x5x4x3xf32>
  %2 = train.average_pool %1 size [2, 3] stride [2, 2] padding [1, 1] ceil count_padding
      : (tensor<?x5x4x3xf32>) -> tensor<?x3x3x3xf32>
  %3 = train.average_pool %2 size [2, 2] stride [1, 1] padding [1, 0] end_padding [0, 1]
      : (tensor<?x3x3x3xf32>) -> tensor<?x3x3x3xf32>
  %4 = train.sin %3 : tensor<?x3x3x3xf32>
  %5 = train.mean %4 over [0, 1, 2, 3] : (tensor<?x3x3x3xf32>) -> tensor<f32>
  return %5 : tensor<f32>
}

// -----

// Three spatial axes of a strided input, and then one axis with gaps between its windows.
train.input @x : tensor<?x3x2x4x5xf32>
train.state parameter @w0 : tensor<2x5x1x1x1xf32> = #train.uniform<-0.5, 0.5>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x3x2x4x5xf32>
  %w0 = train.read @w0 : tensor<2x5x1x1x1xf32>
  %0 = train.convolution %x, %w0
      : (tensor<?x3x2x4x5xf32>, tensor<2x5x1x1x1xf32>) -> tensor<?x3x2x4x2xf32>
  %1 = train.transpose %0 [0, 4, 2, 3, 1] : (tensor<?x3x2x4x2xf32>) -> tensor<?x2x2x4x3xf32>
  %2 = train.average_pool %1 size [1, 2, 2] : (tensor<?x2x2x4x3xf32>) -> tensor<?x2x1x2x3xf32>
  %3 = train.reshape %2 : (tensor<?x2x1x2x3xf32>) -> tensor<?x6x2xf32>
  %4 = train.max_pool %3 size [2] dilation [2] stride [3]
      : (tensor<?x6x2xf32>) -> tensor<?x2x2xf32>
  %5 = train.max_pool %4 size [2] : (tensor<?x2x2xf32>) -> tensor<?x1x2xf32>
  %6 = train.sin %5 : tensor<?x1x2xf32>
  %7 = train.mean %6 over [0, 1, 2] : (tensor<?x1x2xf32>) -> tensor<f32>
  return %7 : tensor<f32>
}
