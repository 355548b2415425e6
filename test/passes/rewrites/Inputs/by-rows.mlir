// A micro-batch's gradients are its rows times (1, -4, 2, 0.5) for @w, and its rows for @b. So
// replicas with different numbers of rows have different gradients.
train.input @x : tensor<?xf32>
train.state parameter @w : tensor<4xf32> = 0.0
train.state parameter @b : tensor<f32> = 0.0

func.func @model() -> tensor<f32> {
  %w = train.read @w : tensor<4xf32>
  %b = train.read @b : tensor<f32>
  %slope = train.constant dense<[1.0, -4.0, 2.0, 0.5]> : tensor<4xf32>
  %rows = train.rows : tensor<f32>
  %0 = train.mul %w, %slope : tensor<4xf32>
  %1 = train.reduce sum %0 over [0] : (tensor<4xf32>) -> tensor<f32>
  %2 = train.add %1, %b : tensor<f32>
  %loss = train.mul %2, %rows : tensor<f32>
  return %loss : tensor<f32>
}
