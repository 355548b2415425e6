// The first and third layers share @w. The last only compares with it, and so has no gradient of it.
train.input @x : tensor<?x3x4xf32>
train.state parameter @w split 0 : tensor<4x4xf32> = #train.normal<0.5>
train.state parameter @u split 1 : tensor<4x4xf32> = #train.normal<0.5>
train.state parameter @v : tensor<4x4xf32> = #train.normal<0.5>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x3x4xf32>
  %w = train.read @w : tensor<4x4xf32>
  %u = train.read @u : tensor<4x4xf32>
  %v = train.read @v : tensor<4x4xf32>
  %0 = train.linear %x, %w {train.scope = "layers.0"}
      : (tensor<?x3x4xf32>, tensor<4x4xf32>) -> tensor<?x3x4xf32>
  %1 = train.linear %0, %u {train.scope = "layers.1"}
      : (tensor<?x3x4xf32>, tensor<4x4xf32>) -> tensor<?x3x4xf32>
  %2 = train.linear %1, %w {train.scope = "layers.2"}
      : (tensor<?x3x4xf32>, tensor<4x4xf32>) -> tensor<?x3x4xf32>
  %larger = train.compare gt %v, %w {train.scope = "layers.3"}
      : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xi1>
  %mask = train.cast %larger : (tensor<4x4xi1>) -> tensor<4x4xf32>
  %masked = train.mul %v, %mask : tensor<4x4xf32>
  %3 = train.linear %2, %masked : (tensor<?x3x4xf32>, tensor<4x4xf32>) -> tensor<?x3x4xf32>
  %4 = train.tanh %3 : tensor<?x3x4xf32>
  %loss = train.mean %4 over [0, 1, 2] : (tensor<?x3x4xf32>) -> tensor<f32>
  return %loss : tensor<f32>
}
