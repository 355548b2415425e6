// RUN: dtc-opt %s --split-input-file --verify-diagnostics --dtc-check-model

// expected-error @+1 {{expected a function @model}}
module {}

// -----

// expected-error @+1 {{a model needs at least one train.input}}
func.func @model() -> tensor<f32> {
  %rows = train.rows : tensor<f32>
  return %rows : tensor<f32>
}

// -----

train.input @x : tensor<?xf32>
// expected-error @+1 {{returns its loss and optionally a weight}}
func.func @model() -> tensor<?xf32> {
  %x = train.read @x : tensor<?xf32>
  return %x : tensor<?xf32>
}

// -----

// expected-error @+1 {{the name 'step' is reserved}}
train.input @step : tensor<?xf32>
func.func @model() {
  return
}

// -----

// expected-error @+1 {{a model's states are 'parameter', 'frozen' or 'statistic'}}
train.state counter @n : tensor<i64> = 0
func.func @model() {
  return
}

// -----

// expected-error @+1 {{a model computes in f32, not f64}}
train.state parameter @w : tensor<f64> = 0.0
func.func @model() {
  return
}

// -----

train.input @x : tensor<?xf32>
func.func @model() -> tensor<f32> {
  %rows = train.rows : tensor<f32>
  // expected-error @+1 {{train.total cannot be used in a model}}
  %total = train.total %rows : tensor<f32>
  return %total : tensor<f32>
}

// -----

train.input @x : tensor<?xf32>
train.state parameter @w : tensor<f32> = 1.0
func.func @model() -> (tensor<f32>, tensor<f32>) {
  // expected-note @+1 {{but it depends on this}}
  %w = train.read @w : tensor<f32>
  // expected-error @+1 {{the loss's weight may depend only on the inputs}}
  %weight = train.abs %w : tensor<f32>
  return %w, %weight : tensor<f32>, tensor<f32>
}
