// A nested pipeline runs on each stage, and the check takes in the states of all stages.

// RUN: dtc-opt %s --dtc-check-meaning='pipeline=builtin.module(dtc-lower),dtc-verify-communication' \
// RUN:   --dtc-interpret='steps=2 states' -o %t | FileCheck %s
// CHECK: step 2: state @tied = 4
// CHECK: step 2: state @seen = 6

// RUN: not dtc-opt %s --dtc-check-meaning=pipeline=symbol-dce 2>&1 | FileCheck %s --check-prefix=LOST
// LOST: error: start-up, replica 0: state @unused is missing

!s = tensor<f32>
module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 attributes {train.batch_size = 3} {
    train.state parameter @tied : !s = 1.0
    func.func private @count() -> !s {
      %rows = train.rows : !s
      return %rows : !s
    }
    func.func @step() {
      %rows = train.run @count[0]() : () -> !s
      dist.exchange "pipeline" send (%rows) to [1] slots [0] receive from [] slots [] : (!s) -> ()
      %tied = train.read @tied : !s
      %sum = dist.all_reduce "pipeline" %tied : (!s) -> !s
      train.commit { @tied = %sum : !s }
      return
    }
  }
  module @stage1 attributes {train.batch_size = 3} {
    train.state parameter @tied : !s = 1.0
    train.state counter @seen : !s = 0.0
    train.state counter @unused {sym_visibility = "private"} : !s = #train.loaded
    func.func @step() {
      %rows = dist.exchange "pipeline" send () to [] slots [] receive from [0] slots [0] : () -> !s
      %seen = train.read @seen : !s
      %more = train.add %seen, %rows : !s
      %tied = train.read @tied : !s
      %sum = dist.all_reduce "pipeline" %tied : (!s) -> !s
      train.commit { @tied = %sum : !s @seen = %more : !s }
      return
    }
  }
}
