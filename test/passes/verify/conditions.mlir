// Stages that compute one condition agree on it, although lowering fuses and buckets it differently.

// DEFINE: %{check} = --dtc-verify-communication \
// DEFINE:   --dtc-check-meaning='pipeline=builtin.module(dtc-lower),dtc-verify-communication'
// RUN: dtc-opt %s %{check} | FileCheck %s
// CHECK:      exec.branch
// CHECK:      exec.all_reduce "pipeline"

// RUN: sed '/^  module @stage1/,$s/gt %%sum/gt %%mine/' %s \
// RUN:   | not dtc-opt --pass-pipeline='builtin.module(builtin.module(dtc-lower),dtc-verify-communication)' 2>&1 \
// RUN:   | FileCheck %s --check-prefix=OWN
// OWN: error: mismatch of condition in @step

!s = tensor<f32>
module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 attributes {train.batch_size = 1} {
    train.state counter @count : !s = 0.0
    train.state parameter @first : !s = 1.0
    func.func @step() {
      %one = train.constant dense<1.0> : !s
      %count = train.read @count : !s
      %step = train.add %count, %one : !s
      %mine = train.read @first : !s
      %sum = dist.all_reduce "pipeline" %mine : (!s) -> !s
      %go = train.compare gt %sum, %step : (!s, !s) -> tensor<i1>
      %next = train.if %go : (tensor<i1>) -> !s {
        %again = dist.all_reduce "pipeline" %sum : (!s) -> !s
        train.yield %again : !s
      } else {
        train.yield %mine : !s
      }
      train.commit { @count = %step : !s @first = %next : !s }
      return
    }
  }
  module @stage1 attributes {train.batch_size = 1} {
    train.state counter @count : !s = 0.0
    train.state parameter @second : !s = 2.0
    func.func @step() {
      %one = train.constant dense<1.0> : !s
      %count = train.read @count : !s
      %old = train.read @second : !s
      %mine = train.sub %old, %one : !s
      %step = train.add %count, %one : !s
      %sum = dist.all_reduce "pipeline" %mine : (!s) -> !s
      %root = train.sqrt %sum : !s
      %go = train.compare gt %sum, %step : (!s, !s) -> tensor<i1>
      %next = train.if %go : (tensor<i1>) -> !s {
        %again = dist.all_reduce "pipeline" %root : (!s) -> !s
        train.yield %again : !s
      } else {
        train.yield %root : !s
      }
      train.commit { @count = %step : !s @second = %next : !s }
      return
    }
  }
}
