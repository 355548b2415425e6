// Three stages. The first one's output goes to both of the others.
train.input @x : tensor<?x8xf32>
train.state parameter @a : tensor<8x8xf32> = #train.normal<0.4>
train.state parameter @b : tensor<8x8xf32> = #train.normal<0.4>
train.state parameter @c : tensor<8x8xf32> = #train.normal<0.4>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x8xf32>
  %a = train.read @a : tensor<8x8xf32>
  %b = train.read @b : tensor<8x8xf32>
  %c = train.read @c : tensor<8x8xf32>
  %0 = train.linear %x, %a {train.stage = 0} : (tensor<?x8xf32>, tensor<8x8xf32>) -> tensor<?x8xf32>
  %skipped = train.tanh %0 : tensor<?x8xf32>
  %1 = train.linear %skipped, %b {train.stage = 1}
      : (tensor<?x8xf32>, tensor<8x8xf32>) -> tensor<?x8xf32>
  %2 = train.linear %1, %c {train.stage = 2} : (tensor<?x8xf32>, tensor<8x8xf32>) -> tensor<?x8xf32>
  %3 = train.mul %2, %skipped : tensor<?x8xf32>
  %loss = train.mean %3 over [0, 1] : (tensor<?x8xf32>) -> tensor<f32>
  return %loss : tensor<f32>
}
