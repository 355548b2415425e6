// Three guarded stages. The second has a loop and no parameter. The third uses a view of the first
// one's weight, and a branch on a condition that the first computes.
train.input @x : tensor<?x4xf32>
train.state parameter @w : tensor<4x4xf32> = #train.normal<0.5>
train.state parameter @gain : tensor<f32> = 0.5

func.func @model() -> tensor<f32> {
  %x = train.read @x {train.stage = 0} : tensor<?x4xf32>
  %w = train.read @w {train.stage = 0} : tensor<4x4xf32>
  %gain = train.read @gain : tensor<f32>
  %zero = train.constant dense<0.0> : tensor<f32>
  %one = train.constant dense<1.0> : tensor<f32>
  %two = train.constant dense<2.0> : tensor<f32>
  %go = train.constant dense<true> : tensor<i1>
  %turned = train.transpose %w [1, 0] : (tensor<4x4xf32>) -> tensor<4x4xf32>

  %0 = train.linear %x, %turned {train.stage = 0}
      : (tensor<?x4xf32>, tensor<4x4xf32>) -> tensor<?x4xf32>
  %mean = train.mean %w over [0, 1] {train.stage = 0} : (tensor<4x4xf32>) -> tensor<f32>
  %positive = train.compare gt %mean, %zero : (tensor<f32>, tensor<f32>) -> tensor<i1>

  %1, %end = train.while "squash" %go max_trips 2 (%0, %two)
      : (tensor<i1>, tensor<?x4xf32>, tensor<f32>) -> (tensor<?x4xf32>, tensor<f32>) {
  ^body(%h: tensor<?x4xf32>, %left: tensor<f32>):
    %next = train.tanh %h {train.stage = 1} : tensor<?x4xf32>
    %fewer = train.sub %left, %one : tensor<f32>
    %again = train.compare gt %fewer, %zero : (tensor<f32>, tensor<f32>) -> tensor<i1>
    train.yield %again, %next, %fewer : tensor<i1>, tensor<?x4xf32>, tensor<f32>
  }

  %2 = train.if %positive {train.stage = 2} : (tensor<i1>) -> tensor<?x4xf32> {
    %again = train.linear %1, %turned : (tensor<?x4xf32>, tensor<4x4xf32>) -> tensor<?x4xf32>
    train.yield %again : tensor<?x4xf32>
  } else {
    train.yield %1 : tensor<?x4xf32>
  }
  %3 = train.mul %2, %x : tensor<?x4xf32>
  %4 = train.mean %3 over [0, 1] : (tensor<?x4xf32>) -> tensor<f32>
  %penalty = train.mul %gain, %gain : tensor<f32>
  %loss = train.add %4, %penalty : tensor<f32>
  return %loss : tensor<f32>
}
