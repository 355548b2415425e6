// Two stages and three slots, of which the last is often empty.

// RUN: dtc-opt %s --dtc-check-meaning='pipeline=builtin.module(dtc-lower)' | FileCheck %s

!rows = tensor<?x8xf32>
!turned = tensor<?x4x2xf32>
!block = tensor<?x2x4xf32>

module attributes {dist.mesh = {pipeline = 2}, train.batch_size = 5, train.micro_batch_size = 2} {
  module @stage0 attributes {dist.mesh = {pipeline = 2}, train.batch_size = 5,
                             train.micro_batch_size = 2} {
    train.input @x : !rows

    func.func private @forward() -> (!rows, !turned) {
      %x = train.read @x : !rows
      %y = train.tanh %x : !rows
      %block = train.reshape %y : (!rows) -> !block
      %turned = train.transpose %block [0, 2, 1] : (!block) -> !turned
      return %y, %turned : !rows, !turned
    }

    // A send reads what the kernel wrote. Only the transposed view needs a copy.
    // CHECK:      exec.launch @fused{{.*}} into(%[[Y:[0-9]+]])
    // CHECK:      exec.launch @copy{{.*}} into(%[[TURNED:[0-9]+]]) {exec.slot = 0
    // CHECK-NEXT: %[[FIRST:.*]] = exec.exchange "pipeline" send(%[[Y]], %[[TURNED]])
    // It travels during the next slot's work, and no longer, so buffers do not pile up.
    // CHECK:      exec.launch @fused{{.*}} {exec.slot = 1
    // CHECK:      exec.wait %[[FIRST]]
    // CHECK:      exec.exchange
    // CHECK:      exec.launch @fused{{.*}} {exec.slot = 2
    func.func @step() -> (tensor<f32> {train.metric = "loss"}) {
      %y0:2 = train.run @forward[0] () : () -> (!rows, !turned)
      dist.exchange "pipeline" send (%y0#0, %y0#1) to [1, 1] slots [0, 0] receive from [] slots []
          : (!rows, !turned) -> ()
      %y1:2 = train.run @forward[1] () : () -> (!rows, !turned)
      dist.exchange "pipeline" send (%y1#0, %y1#1) to [1, 1] slots [1, 1] receive from [] slots []
          : (!rows, !turned) -> ()
      %y2:2 = train.run @forward[2] () : () -> (!rows, !turned)
      dist.exchange "pipeline" send (%y2#0, %y2#1) to [1, 1] slots [2, 2] receive from [] slots []
          : (!rows, !turned) -> ()
      // Its operand is ready from the start, but the other stage is not.
      // CHECK:      exec.exchange
      // CHECK:      exec.all_reduce "pipeline"
      %zero = train.constant dense<0.0> : tensor<f32>
      %loss = dist.all_reduce "pipeline" %zero : (tensor<f32>) -> tensor<f32>
      return %loss : tensor<f32>
    }
  }

  // CHECK-LABEL: module @stage1
  module @stage1 attributes {dist.mesh = {pipeline = 2}, train.batch_size = 5,
                             train.micro_batch_size = 2} {
    func.func private @forward(%y: !rows, %turned: !turned, %sum: tensor<f32>) -> tensor<f32> {
      %flat = train.reshape %turned : (!turned) -> !rows
      %product = train.mul %y, %flat : !rows
      %term = train.reduce sum %product over [0, 1] : (!rows) -> tensor<f32>
      %next = train.accumulate %sum, %term : tensor<f32>
      return %next : tensor<f32>
    }

    // CHECK:      %[[TICKET:.*]] = exec.exchange {{.*}} receive(%[[RECEIVED:[0-9]+]],
    // CHECK-NEXT: exec.wait %[[TICKET]]
    // CHECK-NOT:  exec.launch @copy
    // CHECK:      exec.launch @fused{{.*}}(%[[RECEIVED]],
    func.func @step() -> (tensor<f32> {train.metric = "loss"}) {
      %sum0 = train.constant dense<0.0> : tensor<f32>
      %y0:2 = dist.exchange "pipeline" send () to [] slots [] receive from [0, 0] slots [0, 0]
          : () -> (!rows, !turned)
      %sum1 = train.run @forward[0] (%y0#0, %y0#1, %sum0) tied [2]
          : (!rows, !turned, tensor<f32>) -> tensor<f32>
      %y1:2 = dist.exchange "pipeline" send () to [] slots [] receive from [0, 0] slots [1, 1]
          : () -> (!rows, !turned)
      %sum2 = train.run @forward[1] (%y1#0, %y1#1, %sum1) tied [2]
          : (!rows, !turned, tensor<f32>) -> tensor<f32>
      %y2:2 = dist.exchange "pipeline" send () to [] slots [] receive from [0, 0] slots [2, 2]
          : () -> (!rows, !turned)
      %sum3 = train.run @forward[2] (%y2#0, %y2#1, %sum2) tied [2]
          : (!rows, !turned, tensor<f32>) -> tensor<f32>
      %loss = dist.all_reduce "pipeline" %sum3 : (tensor<f32>) -> tensor<f32>
      return %loss : tensor<f32>
    }
  }
}
