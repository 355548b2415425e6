// RUN: dtc-opt %s --split-input-file --verify-diagnostics

func.func @f(%v: tensor<2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the input needs channels and another axis}}
  %0:3 = train.batch_norm %v, %v, %v epsilon 0.1
      : (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>)
  return
}

// -----

func.func @f(%x: tensor<?x3xf32>, %v: tensor<2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{a batch norm's weight, bias or statistic must be 'tensor<3xf32>'}}
  %0:3 = train.batch_norm %x, %v, %v epsilon 0.1 : (tensor<?x3xf32>, tensor<2xf32>, tensor<2xf32>)
      -> (tensor<?x3xf32>, tensor<3xf32>, tensor<3xf32>)
  return
}

// -----

func.func @f(%x: tensor<?x2xf32>, %v: tensor<2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{'running' takes a mean and a variance}}
  %0:3 = train.batch_norm %x, %v, %v running %v epsilon 0.1
      : (tensor<?x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>)
      -> (tensor<?x2xf32>, tensor<2xf32>, tensor<2xf32>)
  return
}

// -----

// expected-error @below {{is a statistic, so it must hold f32}}
train.state statistic @s : tensor<i64> = 0

// -----

train.state frozen @s : tensor<f32> = 0.0
func.func @f(%t: tensor<f32>) {
  // expected-error @below {{moves @s, which is not a statistic}}
  train.track @s decay 0.5 plus %t : tensor<f32>
  return
}

// -----

train.state statistic @s : tensor<2xf32> = 0.0
func.func @f(%t: tensor<?xf32>) {
  // expected-error @below {{adds 'tensor<?xf32>' to @s, which is 'tensor<2xf32>'}}
  train.track @s decay 0.5 plus %t : tensor<?xf32>
  return
}

// -----

train.state statistic @s : tensor<f32> = 0.0
func.func @f(%t: tensor<f32>) {
  // expected-error @below {{needs a decay from 0 to 1}}
  train.track @s decay 1.5 plus %t : tensor<f32>
  return
}

// -----

train.state statistic @s : tensor<f32> = 0.0
func.func @f(%c: tensor<i1>, %t: tensor<f32>) {
  %0 = train.if %c : (tensor<i1>) -> tensor<f32> {
    // expected-error @below {{cannot stand in a loop or branch}}
    train.track @s decay 0.5 plus %t : tensor<f32>
    train.yield %t : tensor<f32>
  } else {
    train.yield %t : tensor<f32>
  }
  return
}
