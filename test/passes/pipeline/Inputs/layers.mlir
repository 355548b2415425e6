// Four layers. The first one's output skips to the last, which also has its weight.
train.input @x : tensor<?x4xf32>
train.input @y : tensor<?x4xf32>
train.state parameter @tied : tensor<4x4xf32> = #train.normal<0.5>
train.state parameter @w1 : tensor<4x4xf32> = #train.normal<0.5>
train.state parameter @bias1 : tensor<4xf32> = 0.1
train.state parameter @w2 : tensor<4x4xf32> = #train.normal<0.5>
train.state parameter @unused : tensor<2xf32> = 1.0

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x4xf32>
  %y = train.read @y : tensor<?x4xf32>
  %tied = train.read @tied : tensor<4x4xf32>
  %w1 = train.read @w1 : tensor<4x4xf32>
  %bias1 = train.read @bias1 : tensor<4xf32>
  %w2 = train.read @w2 : tensor<4x4xf32>
  %0 = train.linear %x, %tied {train.scope = "layers.0"}
      : (tensor<?x4xf32>, tensor<4x4xf32>) -> tensor<?x4xf32>
  %1 = train.tanh %0 {train.scope = "layers.0"} : tensor<?x4xf32>
  %2 = train.linear %1, %w1, %bias1 {train.scope = "layers.1"}
      : (tensor<?x4xf32>, tensor<4x4xf32>, tensor<4xf32>) -> tensor<?x4xf32>
  %3 = train.dropout %2 rate 0.25 {train.scope = "layers.1.dropout"}
      : (tensor<?x4xf32>) -> tensor<?x4xf32>
  %4 = train.linear %3, %w2 {train.scope = "layers.2"}
      : (tensor<?x4xf32>, tensor<4x4xf32>) -> tensor<?x4xf32>
  %5 = train.tanh %4 {train.scope = "layers.2"} : tensor<?x4xf32>
  %6 = train.add %5, %1 {train.scope = "layers.3"} : tensor<?x4xf32>
  %7 = train.linear %6, %tied {train.scope = "layers.3"}
      : (tensor<?x4xf32>, tensor<4x4xf32>) -> tensor<?x4xf32>
  %8 = train.mul %7, %y : tensor<?x4xf32>
  %loss = train.mean %8 over [0, 1] : (tensor<?x4xf32>) -> tensor<f32>
  return %loss : tensor<f32>
}
