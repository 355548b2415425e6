// Multiplies by one weight, and then by the same again until a counter from the data reaches 4.
module attributes {train.version = 1} {
  train.input @x : tensor<?x3xf32>
  train.input @start : tensor<?xi64>
  train.state parameter @weight : tensor<3x3xf32> = 0.05

  func.func @model() -> tensor<f32> {
    %x = train.read @x : tensor<?x3xf32>
    %starts = train.read @start : tensor<?xi64>
    %weight = train.read @weight : tensor<3x3xf32>
    %one = train.constant dense<1.0> : tensor<f32>
    %four = train.constant dense<4.0> : tensor<f32>

    %first = train.linear %x, %weight in_out : (tensor<?x3xf32>, tensor<3x3xf32>) -> tensor<?x3xf32>

    // A condition holds for the whole micro-batch, which here is one row.
    %numbers = train.cast %starts : (tensor<?xi64>) -> tensor<?xf32>
    %start = train.reduce max %numbers over [0] : (tensor<?xf32>) -> tensor<f32>
    %enter = train.compare lt %start, %four : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %last, %end = train.while "count_to_four" %enter max_trips 4 (%first, %start)
        : (tensor<i1>, tensor<?x3xf32>, tensor<f32>) -> (tensor<?x3xf32>, tensor<f32>) {
    ^body(%current: tensor<?x3xf32>, %counter: tensor<f32>):
      %next = train.linear %current, %weight in_out
          : (tensor<?x3xf32>, tensor<3x3xf32>) -> tensor<?x3xf32>
      %counted = train.add %counter, %one : tensor<f32>
      %again = train.compare lt %counted, %four : (tensor<f32>, tensor<f32>) -> tensor<i1>
      train.yield %again, %next, %counted : tensor<i1>, tensor<?x3xf32>, tensor<f32>
    }

    %loss = train.mean %last over [0, 1] : (tensor<?x3xf32>) -> tensor<f32>
    return %loss : tensor<f32>
  }
}
