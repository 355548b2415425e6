// Four equal products, and then a penalty on the first one's weight.
train.input @x : tensor<?x8xf32>
train.state parameter @w0 : tensor<8x8xf32> = #train.normal<0.5>
train.state parameter @w1 : tensor<8x8xf32> = #train.normal<0.5>
train.state parameter @w2 : tensor<8x8xf32> = #train.normal<0.5>
train.state parameter @w3 : tensor<8x8xf32> = #train.normal<0.5>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x8xf32>
  %w0 = train.read @w0 : tensor<8x8xf32>
  %w1 = train.read @w1 : tensor<8x8xf32>
  %w2 = train.read @w2 : tensor<8x8xf32>
  %w3 = train.read @w3 : tensor<8x8xf32>
  %0 = train.linear %x, %w0 : (tensor<?x8xf32>, tensor<8x8xf32>) -> tensor<?x8xf32>
  %1 = train.linear %0, %w1 : (tensor<?x8xf32>, tensor<8x8xf32>) -> tensor<?x8xf32>
  %2 = train.linear %1, %w2 : (tensor<?x8xf32>, tensor<8x8xf32>) -> tensor<?x8xf32>
  %3 = train.linear %2, %w3 : (tensor<?x8xf32>, tensor<8x8xf32>) -> tensor<?x8xf32>
  %mean = train.mean %3 over [0, 1] : (tensor<?x8xf32>) -> tensor<f32>
  %squares = train.mul %w0, %w0 : tensor<8x8xf32>
  %penalty = train.mean %squares over [0, 1] : (tensor<8x8xf32>) -> tensor<f32>
  %loss = train.add %mean, %penalty : tensor<f32>
  return %loss : tensor<f32>
}
