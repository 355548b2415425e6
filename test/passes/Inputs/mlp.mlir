train.input @x : tensor<?x4xf32>
train.input @y : tensor<?xi64>
train.state parameter @w0 : tensor<8x4xf32> = #train.uniform<-0.5, 0.5>
train.state parameter @bias0 : tensor<8xf32> = 0.1
train.state parameter @w1 : tensor<3x8xf32> = #train.normal<0.5>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x4xf32>
  %y = train.read @y : tensor<?xi64>
  %w0 = train.read @w0 : tensor<8x4xf32>
  %b0 = train.read @bias0 : tensor<8xf32>
  %w1 = train.read @w1 : tensor<3x8xf32>
  %0 = train.linear %x, %w0, %b0 {train.scope = "layers.0"}
      : (tensor<?x4xf32>, tensor<8x4xf32>, tensor<8xf32>) -> tensor<?x8xf32>
  %1 = train.tanh %0 {train.scope = "layers.0", train.name = "layers.0"} : tensor<?x8xf32>
  %2 = train.linear %1, %w1 {train.scope = "layers.1", train.name = "layers.1"}
      : (tensor<?x8xf32>, tensor<3x8xf32>) -> tensor<?x3xf32>
  %loss = train.cross_entropy %2, %y : (tensor<?x3xf32>, tensor<?xi64>) -> tensor<f32>
  return %loss : tensor<f32>
}
