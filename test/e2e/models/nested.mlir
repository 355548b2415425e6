// A loop that counts down, around a branch, around a loop that counts down from the same number.
train.input @x : tensor<?x8xf32>
train.input @trips : tensor<?xi64>
train.state parameter @w : tensor<8x8xf32> = #train.loaded
train.state parameter @v : tensor<8x8xf32> = #train.loaded

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x8xf32>
  %trips = train.read @trips : tensor<?xi64>
  %w = train.read @w : tensor<8x8xf32>
  %v = train.read @v : tensor<8x8xf32>
  %zero = train.constant dense<0.0> : tensor<f32>
  %one = train.constant dense<1.0> : tensor<f32>

  %first = train.linear %x, %v {train.name = "before"}
      : (tensor<?x8xf32>, tensor<8x8xf32>) -> tensor<?x8xf32>
  %numbers = train.cast %trips : (tensor<?xi64>) -> tensor<?xf32>
  %count = train.reduce max %numbers over [0] : (tensor<?xf32>) -> tensor<f32>
  %enter = train.compare gt %count, %zero : (tensor<f32>, tensor<f32>) -> tensor<i1>
  %outer:2 = train.while "outer" %enter max_trips 3 (%first, %count)
      : (tensor<i1>, tensor<?x8xf32>, tensor<f32>) -> (tensor<?x8xf32>, tensor<f32>) {
  ^body(%h: tensor<?x8xf32>, %left: tensor<f32>):
    %several = train.compare gt %left, %one : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %next = train.if %several : (tensor<i1>) -> tensor<?x8xf32> {
      %inner:2 = train.while "inner" %several max_trips 3 (%h, %left)
          : (tensor<i1>, tensor<?x8xf32>, tensor<f32>) -> (tensor<?x8xf32>, tensor<f32>) {
      ^body(%g: tensor<?x8xf32>, %n: tensor<f32>):
        %z = train.linear %g, %w : (tensor<?x8xf32>, tensor<8x8xf32>) -> tensor<?x8xf32>
        %t = train.tanh %z : tensor<?x8xf32>
        %m = train.sub %n, %one : tensor<f32>
        %more = train.compare gt %m, %zero : (tensor<f32>, tensor<f32>) -> tensor<i1>
        train.yield %more, %t, %m : tensor<i1>, tensor<?x8xf32>, tensor<f32>
      }
      train.yield %inner#0 : tensor<?x8xf32>
    } else {
      %z = train.linear %h, %v : (tensor<?x8xf32>, tensor<8x8xf32>) -> tensor<?x8xf32>
      %sum = train.add %z, %x : tensor<?x8xf32>
      train.yield %sum : tensor<?x8xf32>
    }
    %fewer = train.sub %left, %one : tensor<f32>
    %again = train.compare gt %fewer, %zero : (tensor<f32>, tensor<f32>) -> tensor<i1>
    train.yield %again, %next, %fewer : tensor<i1>, tensor<?x8xf32>, tensor<f32>
  }
  %y = train.tanh %outer#0 {train.name = "after"} : tensor<?x8xf32>

  %squares = train.mul %y, %y : tensor<?x8xf32>
  %loss = train.mean %squares over [0, 1] : (tensor<?x8xf32>) -> tensor<f32>
  return %loss : tensor<f32>
}
