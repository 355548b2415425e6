// Two layers of dropout. A weight's gradient is not 0 only where both keep its element.
train.input @x : tensor<?x4096xf32>
train.state parameter @w : tensor<1x4096xf32> = 0.0

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x4096xf32>
  %w = train.read @w : tensor<1x4096xf32>
  %once = train.dropout %x rate 0.5 : (tensor<?x4096xf32>) -> tensor<?x4096xf32>
  %twice = train.dropout %once rate 0.5 : (tensor<?x4096xf32>) -> tensor<?x4096xf32>
  %y = train.linear %twice, %w {train.name = "output"}
      : (tensor<?x4096xf32>, tensor<1x4096xf32>) -> tensor<?x1xf32>
  %loss = train.mean %y over [0, 1] : (tensor<?x1xf32>) -> tensor<f32>
  return %loss : tensor<f32>
}
