// A split block, repeated until its output is small.
!x = tensor<?x4x3xf32>
!s = tensor<f32>
train.input @x : !x
train.state parameter @up split 0 : tensor<5x3xf32> = #train.normal<0.2>
train.state parameter @down split 1 : tensor<3x5xf32> = #train.normal<0.2>

func.func @model() -> !s {
  %x = train.read @x : !x
  %up = train.read @up : tensor<5x3xf32>
  %down = train.read @down : tensor<3x5xf32>
  %go = train.constant dense<true> : tensor<i1>
  %small = train.constant dense<0.001> : !s
  %y, %loss = train.while "refine" %go max_trips 8 (%x, %small) : (tensor<i1>, !x, !s) -> (!x, !s) {
  ^body(%h: !x, %last: !s):
    %0 = train.linear %h, %up : (!x, tensor<5x3xf32>) -> tensor<?x4x5xf32>
    %1 = train.tanh %0 : tensor<?x4x5xf32>
    %2 = train.linear %1, %down : (tensor<?x4x5xf32>, tensor<3x5xf32>) -> !x
    %3 = train.mul %2, %2 : !x
    %size = train.mean %3 over [0, 1, 2] : (!x) -> !s
    %again = train.compare gt %size, %small : (!s, !s) -> tensor<i1>
    train.yield %again, %2, %size : tensor<i1>, !x, !s
  }
  return %loss : !s
}
