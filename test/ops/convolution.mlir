// RUN: dtc-opt %s --split-input-file --dtc-check-gradients
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-meaning=pipeline=dtc-lower
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-compiled

// Channels first at both ends. Pointwise, uneven, grouped, depthwise, and one that skips positions.
train.input @x : tensor<?x2x7x6xf32>
train.state parameter @w0 : tensor<3x2x1x1xf32> = #train.uniform<-0.5, 0.5>
train.state parameter @b0 : tensor<3xf32> = #train.uniform<-0.5, 0.5>
train.state parameter @w1 : tensor<4x3x3x2xf32> = #train.uniform<-0.5, 0.5>
train.state parameter @b1 : tensor<4xf32> = #train.uniform<-0.5, 0.5>
train.state parameter @w2 : tensor<6x2x2x2xf32> = #train.uniform<-0.5, 0.5>
train.state parameter @w3 : tensor<6x1x3x3xf32> = #train.uniform<-0.5, 0.5>
train.state parameter @b3 : tensor<6xf32> = #train.uniform<-0.5, 0.5>
train.state parameter @w4 : tensor<2x6x1x1xf32> = #train.uniform<-0.5, 0.5>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x2x7x6xf32>
  %0 = train.transpose %x [0, 2, 3, 1] : (tensor<?x2x7x6xf32>) -> tensor<?x7x6x2xf32>
  %w0 = train.read @w0 : tensor<3x2x1x1xf32>
  %b0 = train.read @b0 : tensor<3xf32>
  %1 = train.convolution %0, %w0, %b0
      : (tensor<?x7x6x2xf32>, tensor<3x2x1x1xf32>, tensor<3xf32>) -> tensor<?x7x6x3xf32>
  %w1 = train.read @w1 : tensor<4x3x3x2xf32>
  %b1 = train.read @b1 : tensor<4xf32>
  %2 = train.convolution %1, %w1, %b1 stride [2, 1] padding [1, 0] end_padding [1, 1]
      : (tensor<?x7x6x3xf32>, tensor<4x3x3x2xf32>, tensor<4xf32>) -> tensor<?x4x6x4xf32>
  %3 = train.tanh %2 : tensor<?x4x6x4xf32>
  %w2 = train.read @w2 : tensor<6x2x2x2xf32>
  %4 = train.convolution %3, %w2 dilation [1, 3] groups 2
      : (tensor<?x4x6x4xf32>, tensor<6x2x2x2xf32>) -> tensor<?x3x3x6xf32>
  %w3 = train.read @w3 : tensor<6x1x3x3xf32>
  %b3 = train.read @b3 : tensor<6xf32>
  %5 = train.convolution %4, %w3, %b3 padding [1, 1] groups 6
      : (tensor<?x3x3x6xf32>, tensor<6x1x3x3xf32>, tensor<6xf32>) -> tensor<?x3x3x6xf32>
  %w4 = train.read @w4 : tensor<2x6x1x1xf32>
  %6 = train.convolution %5, %w4 stride [2, 2]
      : (tensor<?x3x3x6xf32>, tensor<2x6x1x1xf32>) -> tensor<?x2x2x2xf32>
  %7 = train.transpose %6 [0, 3, 1, 2] : (tensor<?x2x2x2xf32>) -> tensor<?x2x2x2xf32>
  %8 = train.sin %7 : tensor<?x2x2x2xf32>
  %9 = train.mean %8 over [0, 1, 2, 3] : (tensor<?x2x2x2xf32>) -> tensor<f32>
  return %9 : tensor<f32>
}

// -----

// Three spatial axes, patches, and then one axis.
train.input @x : tensor<?x3x4x4x1xf32>
train.state parameter @w0 : tensor<2x1x2x1x3xf32> = #train.uniform<-0.5, 0.5>
train.state parameter @w1 : tensor<4x2x1x2x2xf32> = #train.uniform<-0.5, 0.5>
train.state parameter @b1 : tensor<4xf32> = #train.uniform<-0.5, 0.5>
train.state parameter @w2 : tensor<8x1x3xf32> = #train.uniform<-0.5, 0.5>
train.state parameter @w3 : tensor<1x8x5xf32> = #train.uniform<-0.5, 0.5>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x3x4x4x1xf32>
  %w0 = train.read @w0 : tensor<2x1x2x1x3xf32>
  %0 = train.convolution %x, %w0 padding [0, 0, 1]
      : (tensor<?x3x4x4x1xf32>, tensor<2x1x2x1x3xf32>) -> tensor<?x2x4x4x2xf32>
  %w1 = train.read @w1 : tensor<4x2x1x2x2xf32>
  %b1 = train.read @b1 : tensor<4xf32>
  %1 = train.convolution %0, %w1, %b1 stride [1, 2, 2]
      : (tensor<?x2x4x4x2xf32>, tensor<4x2x1x2x2xf32>, tensor<4xf32>) -> tensor<?x2x2x2x4xf32>
  %2 = train.reshape %1 : (tensor<?x2x2x2x4xf32>) -> tensor<?x8x4xf32>
  %w2 = train.read @w2 : tensor<8x1x3xf32>
  %3 = train.convolution %2, %w2 stride [2] padding [2] dilation [2] groups 4
      : (tensor<?x8x4xf32>, tensor<8x1x3xf32>) -> tensor<?x4x8xf32>
  %w3 = train.read @w3 : tensor<1x8x5xf32>
  %4 = train.convolution %3, %w3 padding [4] stride [6]
      : (tensor<?x4x8xf32>, tensor<1x8x5xf32>) -> tensor<?x2x1xf32>
  %5 = train.sin %4 : tensor<?x2x1xf32>
  %6 = train.mean %5 over [0, 1, 2] : (tensor<?x2x1xf32>) -> tensor<f32>
  return %6 : tensor<f32>
}

// -----

// A fixed batch that is its own weight, a computed weight, and one that serves again.
train.input @x : tensor<?x4x2xf32>
train.state parameter @w : tensor<2x2x2xf32> = #train.uniform<-0.5, 0.5>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x4x2xf32>
  %w = train.read @w : tensor<2x2x2xf32>
  %0 = train.convolution %w, %w padding [1] end_padding [0]
      : (tensor<2x2x2xf32>, tensor<2x2x2xf32>) -> tensor<2x2x2xf32>
  %1 = train.convolution %x, %0 : (tensor<?x4x2xf32>, tensor<2x2x2xf32>) -> tensor<?x3x2xf32>
  %2 = train.convolution %1, %w : (tensor<?x3x2xf32>, tensor<2x2x2xf32>) -> tensor<?x2x2xf32>
  %3 = train.sin %2 : tensor<?x2x2xf32>
  %4 = train.mean %3 over [0, 1, 2] : (tensor<?x2x2xf32>) -> tensor<f32>
  return %4 : tensor<f32>
}
