// Collectives within a fragment, its loop and its branch. The second slot is often empty.

// RUN: dtc-opt %s --dtc-check-meaning=pipeline=dtc-lower | FileCheck %s

!rows = tensor<?x4xf32>
!wide = tensor<?x8xf32>
!line = tensor<?xf32>

module attributes {dist.mesh = {tensor = 2}, train.batch_size = 5, train.micro_batch_size = 3} {
  train.input @x : !rows
  train.state derived @rank : tensor<i64> = #train.coordinate<"tensor">
  train.state parameter @w : tensor<4x4xf32> = #train.loaded

  func.func @startup() {
    return
  }

  func.func private @forward() -> tensor<f32> {
    %x = train.read @x : !rows
    %w = train.read @w : tensor<4x4xf32>
    %rank = train.read @rank : tensor<i64>
    %shift = train.cast %rank : (tensor<i64>) -> tensor<f32>
    %shifts = train.broadcast %shift to [] : (tensor<f32>) -> !rows
    %own = train.add %x, %shifts : !rows

    // In place, and only for the slot's rows.
    // CHECK:      exec.launch @matmul{{.*}} into(%[[PARTIAL:.*]]) {exec.slot = 0
    // CHECK-NEXT: exec.all_reduce "tensor" %[[PARTIAL]] {exec.slot = 0 : i64} : memref<?x4xf32>
    %partial = train.matmul "bi,oi->bo" %own, %w : (!rows, tensor<4x4xf32>) -> !rows
    %sum = dist.all_reduce "tensor" %partial : (!rows) -> !rows

    // An operand that is needed again is copied.
    // CHECK:      exec.launch @copy
    // CHECK-NEXT: exec.all_reduce "tensor" max
    %largest = dist.all_reduce "tensor" max %own : (!rows) -> !rows
    %gap = train.sub %largest, %own : !rows

    // CHECK:      exec.all_reduce "tensor" {{.*}} : memref<19xf32>
    %line = train.reduce sum %gap over [1] : (!rows) -> !line
    %bucket:2 = dist.all_reduce "tensor" %gap, %line : (!rows, !line) -> (!rows, !line)

    // The tanh must not overwrite what the gather still reads.
    // CHECK:      %[[GATHER:.*]] = exec.collective all_gather "tensor"(%[[PIECE:[0-9]+]])
    // CHECK-NOT:  into(%[[PIECE]])
    // CHECK:      exec.wait %[[GATHER]]
    %whole = dist.all_gather "tensor" %sum along [1] groups [2] : (!rows) -> !wide
    %bent = train.tanh %sum : !rows

    // CHECK:      exec.loop
    // CHECK:        %[[INNER:.*]] = exec.collective reduce_scatter {{.*}} {exec.slot = 0
    // CHECK:        exec.wait %[[INNER]]
    // CHECK:        exec.branch
    // CHECK:          exec.collective take
    %go = train.constant dense<true> : tensor<i1>
    %stop = train.constant dense<false> : tensor<i1>
    %last:2 = train.while "twice" %go max_trips 2 (%go, %bent)
        : (tensor<i1>, tensor<i1>, !rows) -> (tensor<i1>, !rows) {
    ^body(%first: tensor<i1>, %current: !rows):
      %both = train.concat %current, %bucket#0 axis 1 : (!rows, !rows) -> !wide
      %piece = dist.reduce_scatter "tensor" %both along [1] groups [1] : (!wide) -> !rows
      %next = train.if %first : (tensor<i1>) -> !rows {
        %taken = dist.take "tensor" %whole along [1] groups [1] : (!wide) -> !rows
        %product = train.mul %taken, %piece : !rows
        train.yield %product : !rows
      } else {
        train.yield %piece : !rows
      }
      train.yield %first, %stop, %next : tensor<i1>, tensor<i1>, !rows
    }
    %lines = train.reduce sum %last#1 over [1] : (!rows) -> !line
    %all = train.add %lines, %bucket#1 : !line
    %total = train.reduce sum %all over [0] : (!line) -> tensor<f32>
    %loss = dist.all_reduce "tensor" %total : (tensor<f32>) -> tensor<f32>
    return %loss : tensor<f32>
  }

  func.func @step() -> (tensor<f32> {train.metric = "loss"}) {
    %0 = train.run @forward[0] () : () -> tensor<f32>
    %1 = train.run @forward[1] () : () -> tensor<f32>
    %loss = train.add %0, %1 : tensor<f32>
    return %loss : tensor<f32>
  }
}
