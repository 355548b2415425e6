// Dense, depthwise and grouped convolutions, with a pooling of each kind.
train.input @x : tensor<?x5x4x3xf32>
train.state parameter @w0 : tensor<4x3x3x3xf32> = #train.uniform<-0.5, 0.5>
train.state parameter @b0 : tensor<4xf32> = #train.uniform<-0.5, 0.5>
train.state parameter @w1 : tensor<4x1x2x2xf32> = #train.uniform<-0.5, 0.5>
train.state parameter @b1 : tensor<4xf32> = #train.uniform<-0.5, 0.5>
train.state parameter @w2 : tensor<5x4x2x2xf32> = #train.uniform<-0.5, 0.5>
train.state parameter @b2 : tensor<5xf32> = #train.uniform<-0.5, 0.5>
train.state parameter @w3 : tensor<6x5x1x1xf32> = #train.uniform<-0.5, 0.5>
train.state parameter @w4 : tensor<3x2x1x1xf32> = #train.uniform<-0.5, 0.5>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x5x4x3xf32>
  %w0 = train.read @w0 : tensor<4x3x3x3xf32>
  %b0 = train.read @b0 : tensor<4xf32>
  %0 = train.convolution %x, %w0, %b0 padding [1, 1] {train.scope = "layers.0"}
      : (tensor<?x5x4x3xf32>, tensor<4x3x3x3xf32>, tensor<4xf32>) -> tensor<?x5x4x4xf32>
  %1 = train.tanh %0 {train.scope = "layers.0"} : tensor<?x5x4x4xf32>
  %2 = train.max_pool %1 size [2, 2] stride [1, 1] {train.scope = "layers.0"}
      : (tensor<?x5x4x4xf32>) -> tensor<?x4x3x4xf32>
  %w1 = train.read @w1 : tensor<4x1x2x2xf32>
  %b1 = train.read @b1 : tensor<4xf32>
  %3 = train.convolution %2, %w1, %b1 padding [1, 1] end_padding [0, 0] groups 4 {train.scope = "layers.0"}
      : (tensor<?x4x3x4xf32>, tensor<4x1x2x2xf32>, tensor<4xf32>) -> tensor<?x4x3x4xf32>
  %w2 = train.read @w2 : tensor<5x4x2x2xf32>
  %b2 = train.read @b2 : tensor<5xf32>
  %4 = train.convolution %3, %w2, %b2 {train.scope = "layers.1"}
      : (tensor<?x4x3x4xf32>, tensor<5x4x2x2xf32>, tensor<5xf32>) -> tensor<?x3x2x5xf32>
  %5 = train.tanh %4 {train.scope = "layers.1"} : tensor<?x3x2x5xf32>
  %w3 = train.read @w3 : tensor<6x5x1x1xf32>
  %6 = train.convolution %5, %w3 {train.scope = "layers.1"}
      : (tensor<?x3x2x5xf32>, tensor<6x5x1x1xf32>) -> tensor<?x3x2x6xf32>
  %7 = train.average_pool %6 size [2, 2] ceil {train.scope = "layers.1"}
      : (tensor<?x3x2x6xf32>) -> tensor<?x2x1x6xf32>
  %w4 = train.read @w4 : tensor<3x2x1x1xf32>
  %8 = train.convolution %7, %w4 groups 3 {train.scope = "layers.2"}
      : (tensor<?x2x1x6xf32>, tensor<3x2x1x1xf32>) -> tensor<?x2x1x3xf32>
  %9 = train.sin %8 {train.scope = "layers.2"} : tensor<?x2x1x3xf32>
  %10 = train.mean %9 over [0, 1, 2, 3] {train.scope = "layers.2"}
      : (tensor<?x2x1x3xf32>) -> tensor<f32>
  return %10 : tensor<f32>
}
