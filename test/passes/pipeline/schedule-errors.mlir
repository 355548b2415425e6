// RUN: dtc-opt %s --split-input-file --verify-diagnostics --dtc-schedule-micro-batches=size=1

module attributes {train.batch_size = 2} {
  func.func private @rows() -> tensor<f32> {
    %0 = train.constant dense<1.0> : tensor<f32>
    return %0 : tensor<f32>
  }
  func.func @step() -> tensor<f32> {
    %0 = train.run @rows[0] () : () -> tensor<f32>
    // expected-error @below {{takes a micro-batch's value, and not a total of such values}}
    return %0 : tensor<f32>
  }
}

// -----

module attributes {train.batch_size = 2, dist.mesh = {pipeline = 2}} {
  module @stage0 {
    func.func @step() {
      %0 = train.constant dense<1.0> : tensor<f32>
      // expected-error @below {{which stage 1 does not receive next}}
      dist.exchange "pipeline" send(%0) to [1] slots [0] receive from [] slots [] : (tensor<f32>) -> ()
      return
    }
  }
  module @stage1 {
    func.func @step() {
      return
    }
  }
}

// -----

module attributes {train.batch_size = 2, dist.mesh = {pipeline = 2}} {
  module @stage0 {
    func.func private @forward.0() attributes {phase = "forward", part = 0} {
      return
    }
    // expected-error @below {{runs parts of a pipeline, but names no known schedule}}
    func.func @step() attributes {schedule = "GPipe"} {
      train.run @forward.0[0] () : () -> ()
      return
    }
  }
  module @stage1 {
    func.func @step() {
      return
    }
  }
}

// -----

module attributes {train.batch_size = 2} {
  func.func private @forward() attributes {phase = "forward", part = -1} {
    return
  }
  func.func @step() attributes {schedule = "1F1B"} {
    // expected-error @below {{runs a part outside 0 to 4095}}
    train.run @forward[0] () : () -> ()
    return
  }
}
