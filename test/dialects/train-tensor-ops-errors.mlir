// RUN: dtc-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<0xf32>) {
  // expected-error @below {{operand #0 must be tensor of floats}}
  %0 = train.neg %a : tensor<0xf32>
  return
}

// -----

func.func @f(%a: tensor<2x?xf32>) {
  // expected-error @below {{'?' only first}}
  %0 = train.neg %a : tensor<2x?xf32>
  return
}

// -----

func.func @f(%a: tensor<1x1x1x1x1x1x1x1x1xf32>) {
  // expected-error @below {{at most 8 axes}}
  %0 = train.neg %a : tensor<1x1x1x1x1x1x1x1x1xf32>
  return
}

// -----

func.func @f(%a: tensor<4294967296x4294967296xf32>) {
  // expected-error @below {{operand #0 must be tensor of floats}}
  %0 = train.neg %a : tensor<4294967296x4294967296xf32>
  return
}

// -----

func.func @f(%a: tensor<2xi64>) {
  // expected-error @below {{operand #0 must be tensor of floats}}
  %0 = train.exp %a : tensor<2xi64>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<3xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{operands must have one type}}
  %0 = train.add %a, %b : (tensor<2xf32>, tensor<3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{incompatible with return type}}
  %0 = train.neg %a : (tensor<2xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{expected 2 operands and one result}}
  %0 = train.add %a, %a : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<2xi64>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{operands must have one type}}
  %0 = train.compare lt %a, %b : (tensor<2xf32>, tensor<2xi64>) -> tensor<2xi1>
  return
}

// -----

func.func @f(%a: tensor<3xi1>, %b: tensor<2xf32>, %c: tensor<2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the condition must be 'tensor<2xi1>'}}
  %0 = train.select %a, %b, %c : (tensor<3xi1>, tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xi1>, %b: tensor<2xf32>, %c: tensor<2xf64>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{operands must have one type}}
  %0 = train.select %a, %b, %c : (tensor<2xi1>, tensor<2xf32>, tensor<2xf64>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{must keep the shape}}
  %0 = train.cast %a : (tensor<2xf32>) -> tensor<3xf64>
  return
}

// -----

func.func @f() {
  // expected-error @below {{must have the type of its elements}}
  %0 = "train.constant"() {value = dense<1.0> : tensor<2xf32>} : () -> tensor<3xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{counts along axis 1}}
  %0 = train.iota 1 : tensor<2xi64>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>) {
  // expected-error @below {{axes must rise and lie in [0, 2)}}
  %0 = train.broadcast %a to [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{the input must be 'tensor<3xf32>'}}
  %0 = train.broadcast %a to [1] : (tensor<2xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{must keep the element type}}
  %0 = train.reshape %a : (tensor<2xf32>) -> tensor<2xf64>
  return
}

// -----

func.func @f(%a: tensor<?x2xf32>) {
  // expected-error @below {{must keep '?' as an axis of its own}}
  %0 = train.reshape %a : (tensor<?x2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<?x2xf32>) {
  // expected-error @below {{the numbers of elements differ}}
  %0 = train.reshape %a : (tensor<?x2xf32>) -> tensor<?x3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{is not a permutation}}
  %0 = train.transpose %a [0, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @f(%a: tensor<?x2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{'?' must stay first}}
  %0 = train.transpose %a [1, 0] : (tensor<?x2xf32>) -> tensor<?x2xf32>
  return
}

// -----

func.func @f(%a: tensor<?x2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{axis 0 is not a fixed axis}}
  %0 = train.slice %a axis 0 from 0 to 1 : (tensor<?x2xf32>) -> tensor<1x2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{[1, 3) is not a part of axis 0}}
  %0 = train.slice %a axis 0 from 1 to 3 : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{there is nothing to join}}
  %0 = "train.concat"() {axis = 0} : () -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{axis 1 is not a fixed axis}}
  %0 = train.concat %a, %b axis 1 : (tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<1x2xf32>, %b: tensor<1x3xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{each piece must be 'tensor<1x2xf32>'}}
  %0 = train.concat %a, %b axis 0 : (tensor<1x2xf32>, tensor<1x3xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{axes must rise and lie in [0, 1)}}
  %0 = train.reduce sum %a over [1] : (tensor<2xf32>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{axes must rise and lie in [0, 2)}}
  %0 = train.mean %a over [0, 0] : (tensor<2x2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>, %b: tensor<2x2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{is not an equation}}
  %0 = train.matmul "mk,kn" %a, %b : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>, %b: tensor<2x2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{is not an equation}}
  %0 = train.matmul "kk,kn->n" %a, %b : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>, %b: tensor<2x2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{is not an equation}}
  %0 = train.matmul "mk,kn->n" %a, %b : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>, %b: tensor<2x2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{needs a letter for each axis}}
  %0 = train.matmul "k,k->" %a, %b : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<2x4xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the second operand must be 'tensor<3x4xf32>'}}
  %0 = train.matmul "mk,kn->mn" %a, %b : (tensor<2x3xf32>, tensor<2x4xf32>) -> tensor<2x4xf32>
  return
}

// -----

func.func @f(%a: tensor<?xf32>, %b: tensor<?xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{both '?' axes must have the same letter}}
  %0 = train.matmul "m,n->mn" %a, %b : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<2xf32>, %c: tensor<2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the addend must be 'tensor<f32>'}}
  %0 = train.matmul "k,k->" %a, %b plus %c
      : (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<?xf32>, %b: tensor<i64>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the last axis must be fixed}}
  %0 = train.gather %a, %b : (tensor<?xf32>, tensor<i64>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<3xi64>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the indices must be 'tensor<2xi64>'}}
  %0 = train.gather %a, %b : (tensor<2x3xf32>, tensor<3xi64>) -> tensor<3xf32>
  return
}
