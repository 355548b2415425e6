// RUN: dtc-opt %s --split-input-file --verify-diagnostics

func.func @f(%c: tensor<i1>, %x: tensor<f32>) {
  // expected-error @below {{needs max_trips between 1 and}}
  %0 = train.while "w" %c max_trips 0 (%x) : (tensor<i1>, tensor<f32>) -> tensor<f32> {
  ^body(%y: tensor<f32>):
    train.yield %c, %x : tensor<i1>, tensor<f32>
  }
  return
}

// -----

func.func @f(%c: tensor<i1>, %x: tensor<f32>) {
  // expected-error @below {{give results of the same types}}
  %0 = train.while "w" %c max_trips 4 (%x) : (tensor<i1>, tensor<f32>) -> tensor<i64> {
  ^body(%y: tensor<f32>):
    train.yield %c, %x : tensor<i1>, tensor<f32>
  }
  return
}

// -----

func.func @f(%c: tensor<i1>, %x: tensor<f32>) {
  // expected-error @below {{needs a region that takes}}
  %0 = train.while "w" %c max_trips 4 (%x) : (tensor<i1>, tensor<f32>) -> tensor<f32> {
  ^body(%y: tensor<i64>):
    train.yield %c, %x : tensor<i1>, tensor<f32>
  }
  return
}

// -----

func.func @f(%c: tensor<i1>, %x: tensor<f32>) {
  // expected-error @below {{needs a region that yields}}
  %0 = train.while "w" %c max_trips 4 (%x) : (tensor<i1>, tensor<f32>) -> tensor<f32> {
  ^body(%y: tensor<f32>):
    train.yield %x : tensor<f32>
  }
  return
}

// -----

func.func @f(%c: tensor<i1>, %x: tensor<f32>) {
  // expected-error @below {{needs a region that yields}}
  %0 = train.if %c : (tensor<i1>) -> tensor<f32> {
    train.yield %x : tensor<f32>
  } else {
    train.yield %c : tensor<i1>
  }
  return
}

// -----

func.func @f(%tape: tensor<4xf32>, %i: tensor<i64>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{a tape is [trips, N] or [?, trips, N]}}
  %0 = train.tape_read %tape[%i] : (tensor<4xf32>, tensor<i64>) -> tensor<f32>
  return
}

// -----

func.func @f(%tape: tensor<4x2xf32>, %i: tensor<i64>, %x: tensor<3xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the entry must be 'tensor<2xf32>'}}
  %0 = train.tape_write %tape[%i], %x
      : (tensor<4x2xf32>, tensor<i64>, tensor<3xf32>) -> tensor<4x2xf32>
  return
}

// -----

func.func @f(%x: tensor<?xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{a sum over replicas cannot have rows}}
  %0 = train.replica_sum %x : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<?xf32>, %k: tensor<i64>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the input cannot have rows}}
  %0 = train.top_k %x, %k : (tensor<?xf32>, tensor<i64>) -> tensor<?xi1>
  return
}
