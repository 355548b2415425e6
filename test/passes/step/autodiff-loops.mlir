// RUN: dtc-opt %s --dtc-key-randomness --dtc-build-step --dtc-autodiff | FileCheck %s
// RUN: dtc-opt %s --dtc-check-gradients

!rows = tensor<?x4xf32>
!count = tensor<i64>

train.input @x : !rows
train.state parameter @w : tensor<4x4xf32> = #train.normal<0.5>

// The loop tapes the activation and the counter that keys its dropout, but not its own counter.
// CHECK-LABEL: func.func private @forward
// CHECK:         train.while "refine" {{.*}} max_trips 3
// CHECK-DAG:       train.tape_write {{.*}} -> tensor<?x3x4xf32>
// CHECK-DAG:       train.tape_write {{.*}} -> tensor<3x1xi64>
// CHECK-NOT:       train.tape_write
// CHECK:           train.derive_key
// CHECK:           train.dropout

// Its gradient reads them back, and runs as much of the body again as it needs.
// CHECK-LABEL: func.func private @backward
// CHECK:         train.while "refine"
// CHECK:           train.tape_read
// CHECK:           train.linear
// CHECK:           train.tanh
// CHECK:           train.matmul "bo,bi->oi"
// CHECK:           train.yield
func.func @model() -> tensor<f32> {
  %x = train.read @x : !rows
  %w = train.read @w : tensor<4x4xf32>
  %one = train.constant dense<1> : !count
  %three = train.constant dense<3> : !count
  %go = train.constant dense<true> : tensor<i1>
  %r:2 = train.while "refine" %go max_trips 3 (%one, %x)
      : (tensor<i1>, !count, !rows) -> (!count, !rows) {
  ^body(%i: !count, %h: !rows):
    %0 = train.linear %h, %w : (!rows, tensor<4x4xf32>) -> !rows
    %1 = train.tanh %0 : !rows
    %2 = train.dropout %1 rate 0.25 : (!rows) -> !rows
    %more = train.compare lt %i, %three : (!count, !count) -> tensor<i1>
    %next = train.add %i, %one : !count
    train.yield %more, %next, %2 : tensor<i1>, !count, !rows
  }
  %loss = train.mean %r#1 over [0, 1] : (!rows) -> tensor<f32>
  return %loss : tensor<f32>
}
