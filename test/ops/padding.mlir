// RUN: dtc-opt %s %{step} --dtc-check-meaning=pipeline=dtc-lower
// RUN: dtc-opt %s %{step} --dtc-check-compiled

// Finite differences would give the padding row a gradient, so only the other checks run.
train.input @ids : tensor<?x7xi64>
train.state parameter @table : tensor<3x19xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %ids = train.read @ids : tensor<?x7xi64>
  %table = train.read @table : tensor<3x19xf32>
  %0 = train.embedding %table, %ids padding 0
      : (tensor<3x19xf32>, tensor<?x7xi64>) -> tensor<?x7x19xf32>
  %1 = train.sin %0 : tensor<?x7x19xf32>
  %2 = train.mean %1 over [0, 1, 2] : (tensor<?x7x19xf32>) -> tensor<f32>
  return %2 : tensor<f32>
}
