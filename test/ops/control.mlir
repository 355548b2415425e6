// RUN: dtc-opt %s --split-input-file --dtc-check-gradients
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-meaning=pipeline=dtc-lower
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-compiled
// RUN: dtc-opt %s --split-input-file --dtc-training-step='batch-size=7 learning-rate=0.1' \
// RUN:   --dtc-data-parallel=replicas=3 --dtc-schedule-micro-batches=size=1 \
// RUN:   --dtc-check-meaning=pipeline=dtc-lower

// The data gives the trip count, from zero up. One weight is used inside the loop and outside it.
// The two carried tensors swap places, and one is transposed onto itself.
!rows = tensor<?x5xf32>
!square = tensor<5x5xf32>
!scalar = tensor<f32>

train.input @x : !rows
train.state parameter @w : !square = #train.uniform<-0.7, 0.7>
train.state parameter @v : !square = #train.uniform<-0.7, 0.7>

func.func @model() -> !scalar {
  %x = train.read @x : !rows
  %w = train.read @w : !square
  %v = train.read @v : !square
  %first = train.linear %x, %w : (!rows, !square) -> !rows
  %column = train.slice %x axis 1 from 0 to 1 : (!rows) -> tensor<?x1xf32>
  %mean = train.mean %column over [0, 1] : (tensor<?x1xf32>) -> !scalar
  %start = train.sin %mean : !scalar
  %limit = train.constant dense<0.1> : !scalar
  %go = train.compare lt %start, %limit : (!scalar, !scalar) -> tensor<i1>
  %r:4 = train.while "swap" %go max_trips 6 (%start, %first, %x, %v)
      : (tensor<i1>, !scalar, !rows, !rows, !square) -> (!scalar, !rows, !rows, !square) {
  ^body(%count: !scalar, %a: !rows, %b: !rows, %m: !square):
    %again = train.read @w : !square
    %0 = train.linear %a, %again : (!rows, !square) -> !rows
    %1 = train.linear %b, %m : (!rows, !square) -> !rows
    %2 = train.add %0, %1 : !rows
    %3 = train.tanh %2 : !rows
    %4 = train.dropout %3 rate 0.25 : (!rows) -> !rows
    %turned = train.transpose %m [1, 0] : (!square) -> !square
    %stride = train.constant dense<0.2> : !scalar
    %next = train.add %count, %stride : !scalar
    %more = train.compare lt %next, %limit : (!scalar, !scalar) -> tensor<i1>
    train.yield %more, %next, %4, %a, %turned : tensor<i1>, !scalar, !rows, !rows, !square
  }
  %5 = train.sub %r#1, %r#2 : !rows
  %6 = train.mul %5, %5 : !rows
  %loss = train.mean %6 over [0, 1] : (!rows) -> !scalar
  return %loss : !scalar
}

// -----

// A loop in a branch in a loop, whose inner count depends on the outer trip.
!rows = tensor<?x3xf32>
!square = tensor<3x3xf32>
!count = tensor<i64>
!flag = tensor<i1>

train.input @x : !rows
train.state parameter @inner : !square = #train.uniform<-0.9, 0.9>
train.state parameter @other : !square = #train.uniform<-0.9, 0.9>

func.func @model() -> tensor<f32> {
  %x = train.read @x : !rows
  %zero = train.constant dense<0> : !count
  %one = train.constant dense<1> : !count
  %four = train.constant dense<4> : !count
  %go = train.compare lt %zero, %four : (!count, !count) -> !flag
  %r:2 = train.while "outer" %go max_trips 4 (%zero, %x) : (!flag, !count, !rows) -> (!count, !rows) {
  ^body(%i: !count, %h: !rows):
    %loops = train.compare ne %i, %one : (!count, !count) -> !flag
    %y = train.if %loops : (!flag) -> !rows {
      %any = train.compare lt %zero, %i : (!count, !count) -> !flag
      %s:2 = train.while "inner" %any max_trips 3 (%zero, %h)
          : (!flag, !count, !rows) -> (!count, !rows) {
      ^body(%j: !count, %g: !rows):
        %w = train.read @inner : !square
        %0 = train.linear %g, %w : (!rows, !square) -> !rows
        %1 = train.gelu %0 : !rows
        %2 = train.add %1, %x : !rows
        %k = train.add %j, %one : !count
        %more = train.compare lt %k, %i : (!count, !count) -> !flag
        train.yield %more, %k, %2 : !flag, !count, !rows
      }
      train.yield %s#1 : !rows
    } else {
      %w = train.read @other : !square
      %0 = train.linear %h, %w : (!rows, !square) -> !rows
      train.yield %0 : !rows
    }
    %next = train.add %i, %one : !count
    %more = train.compare lt %next, %four : (!count, !count) -> !flag
    train.yield %more, %next, %y : !flag, !count, !rows
  }
  %3 = train.mul %r#1, %r#1 : !rows
  %loss = train.mean %3 over [0, 1] : (!rows) -> tensor<f32>
  return %loss : tensor<f32>
}
