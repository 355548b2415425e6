// One layer, applied as many times as the row asks for.
train.input @x : tensor<?x8xf32>
train.input @trips : tensor<?xi64>
train.state parameter @w : tensor<8x8xf32> = #train.loaded

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x8xf32>
  %trips = train.read @trips : tensor<?xi64>
  %w = train.read @w : tensor<8x8xf32>
  %zero = train.constant dense<0.0> : tensor<f32>
  %one = train.constant dense<1.0> : tensor<f32>

  %numbers = train.cast %trips : (tensor<?xi64>) -> tensor<?xf32>
  %count = train.reduce max %numbers over [0] : (tensor<?xf32>) -> tensor<f32>
  %enter = train.compare gt %count, %zero : (tensor<f32>, tensor<f32>) -> tensor<i1>
  %y, %end = train.while "refine" %enter max_trips 3 (%x, %count)
      : (tensor<i1>, tensor<?x8xf32>, tensor<f32>) -> (tensor<?x8xf32>, tensor<f32>) {
  ^body(%h: tensor<?x8xf32>, %left: tensor<f32>):
    %z = train.linear %h, %w : (tensor<?x8xf32>, tensor<8x8xf32>) -> tensor<?x8xf32>
    %next = train.tanh %z : tensor<?x8xf32>
    %fewer = train.sub %left, %one : tensor<f32>
    %again = train.compare gt %fewer, %zero : (tensor<f32>, tensor<f32>) -> tensor<i1>
    train.yield %again, %next, %fewer : tensor<i1>, tensor<?x8xf32>, tensor<f32>
  }

  %squares = train.mul %y, %y : tensor<?x8xf32>
  %loss = train.mean %squares over [0, 1] : (tensor<?x8xf32>) -> tensor<f32>
  return %loss : tensor<f32>
}
