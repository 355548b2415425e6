// The gradients are always (0.6, -0.8) for @w and 2 for @zero.
train.input @x : tensor<?xf32>
train.state parameter @w : tensor<2xf32> = dense<[3.0, 4.0]> : tensor<2xf32>
train.state parameter @zero : tensor<f32> = 0.0

func.func @model() -> tensor<f32> {
  %w = train.read @w : tensor<2xf32>
  %zero = train.read @zero : tensor<f32>
  %slope = train.constant dense<[0.6, -0.8]> : tensor<2xf32>
  %0 = train.mul %w, %slope : tensor<2xf32>
  %1 = train.reduce sum %0 over [0] : (tensor<2xf32>) -> tensor<f32>
  %2 = train.add %zero, %zero : tensor<f32>
  %loss = train.add %1, %2 : tensor<f32>
  return %loss : tensor<f32>
}
