// A loop around a branch. It counts to 300 in floats, in steps of 100: bf16 has no 301.
train.input @x : tensor<?x4xf32>
train.state parameter @w : tensor<4x4xf32> = #train.normal<0.5>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x4xf32>
  %start = train.constant dense<1.0> : tensor<2xf32>
  %go = train.constant dense<true> : tensor<i1>
  %y, %count = train.while "refine" %go max_trips 3 (%x, %start)
      : (tensor<i1>, tensor<?x4xf32>, tensor<2xf32>) -> (tensor<?x4xf32>, tensor<2xf32>) {
  ^body(%current: tensor<?x4xf32>, %counter: tensor<2xf32>):
    %step = train.constant dense<100.0> : tensor<2xf32>
    %counted = train.add %counter, %step : tensor<2xf32>
    %largest = train.reduce max %counted over [0] : (tensor<2xf32>) -> tensor<f32>
    %limit = train.constant dense<301.0> : tensor<f32>
    %again = train.compare lt %largest, %limit : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %next = train.if %again : (tensor<i1>) -> tensor<?x4xf32> {
      %w = train.read @w : tensor<4x4xf32>
      %0 = train.linear %current, %w : (tensor<?x4xf32>, tensor<4x4xf32>) -> tensor<?x4xf32>
      %1 = train.tanh %0 : tensor<?x4xf32>
      train.yield %1 : tensor<?x4xf32>
    } else {
      train.yield %current : tensor<?x4xf32>
    }
    train.yield %again, %next, %counted : tensor<i1>, tensor<?x4xf32>, tensor<2xf32>
  }
  %w = train.read @w : tensor<4x4xf32>
  %z = train.linear %y, %w : (tensor<?x4xf32>, tensor<4x4xf32>) -> tensor<?x4xf32>
  %loss = train.mean %z over [0, 1] : (tensor<?x4xf32>) -> tensor<f32>
  return %loss : tensor<f32>
}
