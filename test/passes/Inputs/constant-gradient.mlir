// The gradient is always (3, -4), whose norm is 5.
train.input @x : tensor<?xf32>
train.state parameter @w : tensor<2xf32> = dense<[1.0, 2.0]> : tensor<2xf32>

func.func @model() -> tensor<f32> {
  %w = train.read @w : tensor<2xf32>
  %slope = train.constant dense<[3.0, -4.0]> : tensor<2xf32>
  %0 = train.mul %w, %slope : tensor<2xf32>
  %loss = train.reduce sum %0 over [0] : (tensor<2xf32>) -> tensor<f32>
  return %loss : tensor<f32>
}
