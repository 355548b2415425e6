// RUN: dtc-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<2xf32>, %b: tensor<?x2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the weight must have two fixed axes}}
  %0 = train.linear %a, %b : (tensor<2xf32>, tensor<?x2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<?x2xf32>, %b: tensor<2x3xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the input of this weight must be 'tensor<?x3xf32>'}}
  %0 = train.linear %a, %b : (tensor<?x2xf32>, tensor<2x3xf32>) -> tensor<?x3xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<2x3xf32>, %c: tensor<2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the bias must be 'tensor<3xf32>'}}
  %0 = train.linear %a, %b, %c in_out
      : (tensor<2xf32>, tensor<2x3xf32>, tensor<2xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>, %b: tensor<2xi64>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the table must have two fixed axes}}
  %0 = train.embedding %a, %b : (tensor<4xf32>, tensor<2xi64>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<4x3xf32>, %b: tensor<2xi64>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{padding row 4 is not in}}
  %0 = train.embedding %a, %b padding 4 : (tensor<4x3xf32>, tensor<2xi64>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<4x3xf32>, %b: tensor<2xi64>, %c: tensor<2x4xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the updates must be 'tensor<2x3xf32>'}}
  %0 = train.scatter_add %a, %b, %c
      : (tensor<4x3xf32>, tensor<2xi64>, tensor<2x4xf32>) -> tensor<4x3xf32>
  return
}

// -----

func.func @f(%a: tensor<?xf32>, %b: tensor<2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the last axis must be fixed}}
  %0 = train.rms_norm %a, %b epsilon 0.1 : (tensor<?xf32>, tensor<2xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{epsilon must be at least 0}}
  %0 = train.rms_norm %a, %b epsilon -1.0 : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<2xf32>, %c: tensor<3xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{a norm's weight or bias must be 'tensor<2xf32>'}}
  %0 = train.layer_norm %a, %b, %c epsilon 0.1
      : (tensor<2xf32>, tensor<2xf32>, tensor<3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<f32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{a softmax needs an axis}}
  %0 = train.softmax %a : tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<?x3xf32>, %b: tensor<?x1xi64>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the labels must be 'tensor<?xi64>'}}
  %0 = train.cross_entropy %a, %b : (tensor<?x3xf32>, tensor<?x1xi64>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the dropout rate must lie in [0, 1)}}
  %0 = train.dropout %a rate 1.0 : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the input must be [batch, positions, heads, head size]}}
  %0 = train.rotary %a base 10.0 : tensor<2x2xf32>
  return
}

// -----

func.func @f(%a: tensor<1x1x1x3xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the head size must be even}}
  %0 = train.rotary %a base 10.0 : tensor<1x1x1x3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x1x1x2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the base must be positive}}
  %0 = train.rotary %a base 0.0 : tensor<1x1x1x2xf32>
  return
}

// -----

func.func @f(%a: tensor<1x1x1x2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{give either a base or frequencies}}
  %0 = train.rotary %a : tensor<1x1x1x2xf32>
  return
}

// -----

func.func @f(%a: tensor<1x1x1x2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{give either a base or frequencies}}
  %0 = train.rotary %a base 10.0 frequencies [1.0] : tensor<1x1x1x2xf32>
  return
}

// -----

func.func @f(%a: tensor<1x1x1x2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{a head has 1 pairs, but there are 2 frequencies}}
  %0 = train.rotary %a frequencies [1.0, 0.5] : tensor<1x1x1x2xf32>
  return
}

// -----

func.func @f(%a: tensor<1x1x1x2xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the frequencies must be finite in fp32}}
  %0 = train.rotary %a frequencies [1.0e39] : tensor<1x1x1x2xf32>
  return
}

// -----

func.func @f(%a: tensor<?x3x4x2xf16>, %m: tensor<?x2x1x3xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the mask, of [batch or 1, heads or 1, queries or 1, keys], must be 'tensor<?x4x1x3xf32>'}}
  %0:2 = train.attention %a, %a, %a mask %m scale 1.0
      : (tensor<?x3x4x2xf16>, tensor<?x3x4x2xf16>, tensor<?x3x4x2xf16>, tensor<?x2x1x3xf32>)
      -> (tensor<?x3x4x2xf16>, tensor<?x4x3xf32>)
  return
}

// -----

func.func @f(%a: tensor<?x3x4x2xf16>, %m: tensor<1x1x3x1xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the mask, of [batch or 1, heads or 1, queries or 1, keys], must be 'tensor<1x1x3x3xf32>'}}
  %0:2 = train.attention %a, %a, %a mask %m scale 1.0
      : (tensor<?x3x4x2xf16>, tensor<?x3x4x2xf16>, tensor<?x3x4x2xf16>, tensor<1x1x3x1xf32>)
      -> (tensor<?x3x4x2xf16>, tensor<?x4x3xf32>)
  return
}

// -----

func.func @f(%a: tensor<?x3x4x2xf16>, %m: tensor<1x1x1x3xf16>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the mask, of [batch or 1, heads or 1, queries or 1, keys], must be 'tensor<1x1x1x3xf32>'}}
  %0:2 = train.attention %a, %a, %a mask %m scale 1.0
      : (tensor<?x3x4x2xf16>, tensor<?x3x4x2xf16>, tensor<?x3x4x2xf16>, tensor<1x1x1x3xf16>)
      -> (tensor<?x3x4x2xf16>, tensor<?x4x3xf32>)
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<1x2x4x8xf32>, %c: tensor<1x2x4x8xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the query must be [batch}}
  %0:2 = train.attention %a, %b, %c scale 1.0
      : (tensor<2xf32>, tensor<1x2x4x8xf32>, tensor<1x2x4x8xf32>)
      -> (tensor<1x2x4x8xf32>, tensor<1x4x2xf32>)
  return
}

// -----

func.func @f(%a: tensor<1x2x4x8xf32>, %b: tensor<2xf32>, %c: tensor<1x2x4x8xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the key must be [batch}}
  %0:2 = train.attention %a, %b, %c scale 1.0
      : (tensor<1x2x4x8xf32>, tensor<2xf32>, tensor<1x2x4x8xf32>)
      -> (tensor<1x2x4x8xf32>, tensor<1x4x2xf32>)
  return
}

// -----

func.func @f(%a: tensor<1x2x4x8xf32>, %b: tensor<1x3x4x8xf32>, %c: tensor<1x3x4x8xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the key must be 'tensor<1x2x4x8xf32>'}}
  %0:2 = train.attention %a, %b, %c scale 1.0 causal
      : (tensor<1x2x4x8xf32>, tensor<1x3x4x8xf32>, tensor<1x3x4x8xf32>)
      -> (tensor<1x2x4x8xf32>, tensor<1x4x2xf32>)
  return
}

// -----

func.func @f(%a: tensor<1x2x4x8xf32>, %b: tensor<1x2x4x8xf32>, %c: tensor<1x2x4x7xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the value must be 'tensor<1x2x4x8xf32>'}}
  %0:2 = train.attention %a, %b, %c scale 1.0
      : (tensor<1x2x4x8xf32>, tensor<1x2x4x8xf32>, tensor<1x2x4x7xf32>)
      -> (tensor<1x2x4x8xf32>, tensor<1x4x2xf32>)
  return
}

// -----

func.func @f(%a: tensor<1x2x4x8xf32>, %b: tensor<1x2x3x8xf32>, %c: tensor<1x2x3x8xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{3 key/value heads do not divide 4 query heads}}
  %0:2 = train.attention %a, %b, %c scale 1.0
      : (tensor<1x2x4x8xf32>, tensor<1x2x3x8xf32>, tensor<1x2x3x8xf32>)
      -> (tensor<1x2x4x8xf32>, tensor<1x4x2xf32>)
  return
}

// -----

func.func @f(%a: tensor<1x2x4x8xf32>, %b: tensor<1x2x4x8xf32>, %c: tensor<1x2x4x8xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the scale must be finite}}
  %0:2 = train.attention %a, %b, %c scale 0x7FF0000000000000
      : (tensor<1x2x4x8xf32>, tensor<1x2x4x8xf32>, tensor<1x2x4x8xf32>)
      -> (tensor<1x2x4x8xf32>, tensor<1x4x2xf32>)
  return
}

// -----

func.func @f(%a: tensor<1x2x4x8xf32>, %b: tensor<1x2x4x8xf32>, %c: tensor<1x2x4x8xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the dropout rate must lie in [0, 1)}}
  %0:2 = train.attention %a, %b, %c scale 1.0 dropout -0.5
      : (tensor<1x2x4x8xf32>, tensor<1x2x4x8xf32>, tensor<1x2x4x8xf32>)
      -> (tensor<1x2x4x8xf32>, tensor<1x4x2xf32>)
  return
}

// -----

!heads = tensor<1x2x4x8xf32>
func.func @f(%a: !heads) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{log_sum_exp must be 'tensor<1x4x2xf32>'}}
  %0:3 = train.attention_gradient %a, %a, %a, %a, %a, %a scale 1.0
      : (!heads, !heads, !heads, !heads, !heads, !heads) -> (!heads, !heads, !heads)
  return
}

// -----

func.func @f(%a: tensor<?xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{a norm's operands cannot have rows}}
  %0 = train.norm %a : (tensor<?xf32>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<f32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{the limit must be positive}}
  %0 = train.clip %a, %b limit 0.0 : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<3xf32>, %c: tensor<f32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{operands must have one type}}
  %0 = train.sgd %a, %b, %c : (tensor<2xf32>, tensor<3xf32>, tensor<f32>) -> tensor<2xf32>
  return
}
