// RUN: dtc-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{cannot depend on the number of rows}}
train.state parameter @w : tensor<?xf32> = 0.0

// -----

// expected-error @below {{is a parameter, so it must hold floats}}
train.state frozen @w : tensor<2xi64> = 0

// -----

// expected-error @below {{has type 'tensor<2xf32>', but starts as 'tensor<3xf32>'}}
train.state parameter @w : tensor<2xf32> = dense<1.0> : tensor<3xf32>

// -----

// expected-error @below {{holds integers, but starts as}}
train.state counter @n : tensor<i64> = 0.5

// -----

// expected-error @below {{must start as a number such as 0.0}}
train.state parameter @w : tensor<2xf32> = "zeros"

// -----

// expected-error @below {{has no row 2}}
train.state parameter @w : tensor<2x3xf32> = #train.normal<1.0, zero_row 2>

// -----

// expected-error @below {{is like @w, which is not a state}}
train.state optimizer @m like @w : tensor<2xf32> = 0.0

// -----

train.state parameter @w : tensor<2xf32> = 0.0
// expected-error @below {{starts as @w, so it must be like that}}
train.state optimizer @m : tensor<2xf32> = @w

// -----

train.state optimizer @v : tensor<2xf32> = 0.0
// expected-error @below {{starts as @v, which is not a parameter}}
train.state optimizer @m like @v : tensor<2xf32> = @v

// -----

// expected-error @below {{expected a finite number}}
// expected-error @below {{failed to parse Train_NormalAttr parameter 'deviation'}}
train.state parameter @w : tensor<2xf32> = #train.normal<0x7FF0000000000000>

// -----

train.state parameter @w : tensor<2xf32> = 0.0
// expected-error @below {{must have the shape of @w}}
train.state optimizer @m like @w : tensor<3xf32> = 0.0

// -----

// expected-error @below {{must have '?', its rows, as the first size}}
train.input @x : tensor<2xf32>

// -----

// expected-error @below {{f32 or i64}}
train.input @x : tensor<?xf64>

// -----

func.func @f() {
  // expected-error @below {{reads @w, which is not a state or an input}}
  %0 = train.read @w : tensor<2xf32>
  return
}

// -----

// expected-note @below {{declared here as 'tensor<2xf32>'}}
train.state parameter @w : tensor<2xf32> = 0.0
func.func @f() {
  // expected-error @below {{reads @w as 'tensor<3xf32>'}}
  %0 = train.read @w : tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{needs one value for each state}}
  "train.commit"(%a) {states = []} : (tensor<2xf32>) -> ()
  return
}

// -----

train.state parameter @w : tensor<2xf32> = 0.0
func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{writes @w twice}}
  train.commit { @w = %a : tensor<2xf32> @w = %a : tensor<2xf32> }
  return
}

// -----

train.state parameter @w : tensor<2xf32> = 0.0
func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{must come just before the return}}
  train.commit { @w = %a : tensor<2xf32> }
  %0 = train.neg %a : tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{writes @w, which is not a state}}
  train.commit { @w = %a : tensor<2xf32> }
  return
}

// -----

!partial = tensor<2xf32, #dist.placed<data partial>>
train.state parameter @w : tensor<2xf32> = 0.0
func.func @f(%a: !partial) {
  // expected-error @below {{to @w, which is 'tensor<2xf32>'}}
  train.commit { @w = %a : !partial }
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{runs @g, which is not a function}}
  %0 = train.run @g[0](%a) : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @g(%a: tensor<2xf32>) -> tensor<2xf32> {
  return %a : tensor<2xf32>
}
func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{does not match the type of @g}}
  %0 = train.run @g[0](%a) : (tensor<2xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @g(%a: tensor<2xf32>) -> tensor<2xf32> {
  return %a : tensor<2xf32>
}
func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{needs a slot of at least 0}}
  %0 = train.run @g[-1](%a) : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @g(%a: tensor<2xf32>) -> tensor<2xf32> {
  return %a : tensor<2xf32>
}
func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{needs one 'tied' entry for each result}}
  %0 = train.run @g[0](%a) tied [0, 0] : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @g(%a: tensor<2xf32>) -> tensor<2xf32> {
  return %a : tensor<2xf32>
}
func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{must tie result 0 to an operand of its own}}
  %0 = train.run @g[0](%a) tied [1] : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<?xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{a sum over micro-batches cannot have rows}}
  %0 = train.total %a : tensor<?xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<3xf32>) {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{operands must have one type}}
  %0 = train.accumulate %a, %b : (tensor<2xf32>, tensor<3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{"train.scope" must be a string}}
  %0 = train.neg %a {train.scope = 3} : tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{unknown attribute "train.scop"}}
  %0 = train.neg %a {train.scop = "a"} : tensor<2xf32>
  return
}

// -----

// expected-error @below {{"train.batch_size" must be a positive i64 on the module}}
module attributes {train.batch_size = 0} {}

// -----

// expected-error @below {{this model has version 2, but this dtc reads versions up to 1}}
module attributes {train.version = 2} {}
