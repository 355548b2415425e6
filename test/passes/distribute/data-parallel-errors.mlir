// RUN: dtc-opt %s --split-input-file --verify-diagnostics --dtc-data-parallel=replicas=2

module attributes {train.batch_size = 2} {
  train.state optimizer @own per_replica : tensor<f32> = 0.0
  train.state parameter @shared : tensor<f32> = 0.0

  func.func @step() {
    %own = train.read @own : tensor<f32>
    // expected-error @+1 {{writes a value that differs between replicas to @shared}}
    train.commit {
      @shared = %own : tensor<f32>
    }
    return
  }
}

// -----

module attributes {train.batch_size = 2} {
  train.state optimizer @own per_replica : tensor<f32> = 0.0

  func.func @step() -> tensor<f32> {
    %own = train.read @own : tensor<f32>
    %flag = train.cast %own : (tensor<f32>) -> tensor<i1>
    // expected-note @+1 {{since they can differ here}}
    %0 = train.if %flag : (tensor<i1>) -> tensor<f32> {
      // expected-error @+1 {{would wait for replicas that may never come}}
      %sum = train.replica_sum %own : (tensor<f32>) -> tensor<f32>
      train.yield %sum : tensor<f32>
    } else {
      train.yield %own : tensor<f32>
    }
    return %0 : tensor<f32>
  }
}
