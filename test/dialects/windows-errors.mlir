// RUN: dtc-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<?x5x4xf32>, %b: tensor<6x4x3x3xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{and the weight [out, in / groups, window...]}}
  %0 = train.convolution %a, %b : (tensor<?x5x4xf32>, tensor<6x4x3x3xf32>) -> tensor<?x3x6xf32>
  return
}

// -----

func.func @f(%a: tensor<?x5x4xf32>, %b: tensor<6x5x3xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{takes 5 channels for each group, but the last axis of 'tensor<?x5x4xf32>' gives 4}}
  %0 = train.convolution %a, %b : (tensor<?x5x4xf32>, tensor<6x5x3xf32>) -> tensor<?x3x6xf32>
  return
}

// -----

func.func @f(%a: tensor<?x5x4xf32>, %b: tensor<6x1x3xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{4 groups do not divide 4 input channels and 6 output channels}}
  %0 = train.convolution %a, %b groups 4
      : (tensor<?x5x4xf32>, tensor<6x1x3xf32>) -> tensor<?x3x6xf32>
  return
}

// -----

func.func @f(%a: tensor<?x5x4xf32>, %b: tensor<6x4x3xf32>, %c: tensor<4xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the bias must be 'tensor<6xf32>'}}
  %0 = train.convolution %a, %b, %c
      : (tensor<?x5x4xf32>, tensor<6x4x3xf32>, tensor<4xf32>) -> tensor<?x3x6xf32>
  return
}

// -----

func.func @f(%a: tensor<?x5x4xf32>, %b: tensor<6x4x3xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the stride needs a number for each of the 1 spatial axes, but is [1, 1]}}
  %0 = train.convolution %a, %b stride [1, 1]
      : (tensor<?x5x4xf32>, tensor<6x4x3xf32>) -> tensor<?x3x6xf32>
  return
}

// -----

func.func @f(%a: tensor<?x5x4xf32>, %b: tensor<6x4x3xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the padding must lie in [0, 2^30], but is [-1]}}
  %0 = train.convolution %a, %b padding [-1]
      : (tensor<?x5x4xf32>, tensor<6x4x3xf32>) -> tensor<?x3x6xf32>
  return
}

// -----

func.func @f(%a: tensor<?x5x4xf32>, %b: tensor<6x4x3xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the window spans 7 positions, but axis 1 of 'tensor<?x5x4xf32>' has 5}}
  %0 = train.convolution %a, %b dilation [3]
      : (tensor<?x5x4xf32>, tensor<6x4x3xf32>) -> tensor<?x3x6xf32>
  return
}

// -----

func.func @f(%a: tensor<?x4xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the input must be [batch, 1 to 3 spatial axes, channels]}}
  %0 = train.max_pool %a size [2] : (tensor<?x4xf32>) -> tensor<?x2xf32>
  return
}

// -----

func.func @f(%a: tensor<?x5x4xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the window's size must lie in [1, 2^30]}}
  %0 = train.average_pool %a size [0] : (tensor<?x5x4xf32>) -> tensor<?x5x4xf32>
  return
}

// -----

func.func @f(%a: tensor<?x5x4xf32>, %b: tensor<6x4x3xf32>) {
  // expected-error @below {{the output's gradient must be 'tensor<?x3x6xf32>'}}
  %0 = train.convolution_input_gradient %a, %b
      : (tensor<?x5x4xf32>, tensor<6x4x3xf32>) -> tensor<?x5x4xf32>
  return
}

// -----

func.func @f(%a: tensor<?x3x6xf32>, %b: tensor<?x5x4xf32>) {
  // expected-error @below {{takes 3 channels for each group}}
  %0 = train.convolution_weight_gradient %a, %b
      : (tensor<?x3x6xf32>, tensor<?x5x4xf32>) -> tensor<6x4x3xf32>
  return
}

// -----

func.func @f(%a: tensor<?x5x4xf32>, %b: tensor<?x3x6xf32>) {
  // expected-error @below {{the input must be 'tensor<?x5x4xf32>'}}
  %0 = train.max_pool_gradient %a, %b size [1]
      : (tensor<?x5x4xf32>, tensor<?x3x6xf32>) -> tensor<?x5x4xf32>
  return
}

// -----

func.func @f(%a: tensor<?x5x4xf32>) {
  // expected-error @below {{the output's gradient must be 'tensor<?x2x4xf32>'}}
  %0 = train.average_pool_gradient %a size [2] : (tensor<?x5x4xf32>) -> tensor<?x5x4xf32>
  return
}
