// The first layer is a loop, with dropout, whose trip count depends on the data. The second is a
// branch. Neither names a value.
!rows = tensor<?x3xf32>
!square = tensor<3x3xf32>
!scalar = tensor<f32>

train.input @x : !rows
train.state parameter @w : !square = #train.uniform<-0.9, 0.9>

func.func @model() -> !scalar {
  %x = train.read @x : !rows
  %w = train.read @w : !square
  %start = train.mean %x over [0, 1] : (!rows) -> !scalar
  %limit = train.constant dense<0.1> : !scalar
  %go = train.compare lt %start, %limit : (!scalar, !scalar) -> tensor<i1>
  %r:2 = train.while "refine" %go max_trips 8 (%start, %x) {train.scope = "loop"}
      : (tensor<i1>, !scalar, !rows) -> (!scalar, !rows) {
  ^body(%count: !scalar, %h: !rows):
    %0 = train.linear %h, %w : (!rows, !square) -> !rows
    %1 = train.dropout %0 rate 0.25 : (!rows) -> !rows
    %stride = train.constant dense<0.2> : !scalar
    %next = train.add %count, %stride : !scalar
    %more = train.compare lt %next, %limit : (!scalar, !scalar) -> tensor<i1>
    train.yield %more, %next, %1 : tensor<i1>, !scalar, !rows
  }
  %y = train.if %go : (tensor<i1>) -> !rows {
    %0 = train.tanh %r#1 {train.scope = "branch"} : !rows
    train.yield %0 : !rows
  } else {
    %0 = train.linear %r#1, %w {train.scope = "branch"} : (!rows, !square) -> !rows
    train.yield %0 : !rows
  }
  %2 = train.sin %y {train.scope = "branch"} : !rows
  %loss = train.mean %2 over [0, 1] : (!rows) -> !scalar
  return %loss : !scalar
}
