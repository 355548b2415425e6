// RUN: dtc-opt %s --split-input-file --dtc-check-gradients
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-meaning=pipeline=dtc-lower
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-compiled

// Both layouts, with and without a bias, on one, two and three axes.
train.input @x : tensor<?x3x19xf32>
train.state parameter @w0 : tensor<37x19xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @b0 : tensor<37xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @w1 : tensor<37x7xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @w2 : tensor<7x1xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @b2 : tensor<1xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @v : tensor<5xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @w3 : tensor<2x5xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x3x19xf32>
  %w0 = train.read @w0 : tensor<37x19xf32>
  %b0 = train.read @b0 : tensor<37xf32>
  %0 = train.linear %x, %w0, %b0
      : (tensor<?x3x19xf32>, tensor<37x19xf32>, tensor<37xf32>) -> tensor<?x3x37xf32>
  %1 = train.tanh %0 : tensor<?x3x37xf32>
  %2 = train.mean %1 over [1] : (tensor<?x3x37xf32>) -> tensor<?x37xf32>
  %w1 = train.read @w1 : tensor<37x7xf32>
  %3 = train.linear %2, %w1 in_out : (tensor<?x37xf32>, tensor<37x7xf32>) -> tensor<?x7xf32>
  %w2 = train.read @w2 : tensor<7x1xf32>
  %b2 = train.read @b2 : tensor<1xf32>
  %4 = train.linear %3, %w2, %b2 in_out
      : (tensor<?x7xf32>, tensor<7x1xf32>, tensor<1xf32>) -> tensor<?x1xf32>
  %v = train.read @v : tensor<5xf32>
  %w3 = train.read @w3 : tensor<2x5xf32>
  %5 = train.linear %v, %w3 : (tensor<5xf32>, tensor<2x5xf32>) -> tensor<2xf32>
  %6 = train.sin %4 : tensor<?x1xf32>
  %7 = train.mean %6 over [0, 1] : (tensor<?x1xf32>) -> tensor<f32>
  %8 = train.sin %5 : tensor<2xf32>
  %9 = train.mean %8 over [0] : (tensor<2xf32>) -> tensor<f32>
  %10 = train.add %7, %9 : tensor<f32>
  return %10 : tensor<f32>
}

// -----

// One weight serves three times, around residuals. Others are frozen, loaded or unused.
train.input @x : tensor<?x7xf32>
train.state parameter @w : tensor<7x7xf32> = #train.normal<0.3>
train.state parameter @b : tensor<7xf32> = 0.25
train.state frozen @f : tensor<7x7xf32> = #train.loaded
train.state parameter @l : tensor<7x7xf32> = #train.loaded
train.state parameter @unused : tensor<2xf32> = dense<[1.0, 2.0]> : tensor<2xf32>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x7xf32>
  %w = train.read @w : tensor<7x7xf32>
  %b = train.read @b : tensor<7xf32>
  %f = train.read @f : tensor<7x7xf32>
  %l = train.read @l : tensor<7x7xf32>
  %0 = train.linear %x, %w, %b
      : (tensor<?x7xf32>, tensor<7x7xf32>, tensor<7xf32>) -> tensor<?x7xf32>
  %1 = train.add %x, %0 : tensor<?x7xf32>
  %2 = train.gelu %1 : tensor<?x7xf32>
  %3 = train.linear %2, %w, %b in_out
      : (tensor<?x7xf32>, tensor<7x7xf32>, tensor<7xf32>) -> tensor<?x7xf32>
  %4 = train.add %3, %1 : tensor<?x7xf32>
  %5 = train.linear %4, %f : (tensor<?x7xf32>, tensor<7x7xf32>) -> tensor<?x7xf32>
  %6 = train.linear %5, %l : (tensor<?x7xf32>, tensor<7x7xf32>) -> tensor<?x7xf32>
  %7 = train.transpose %w [1, 0] : (tensor<7x7xf32>) -> tensor<7x7xf32>
  %8 = train.linear %6, %7 : (tensor<?x7xf32>, tensor<7x7xf32>) -> tensor<?x7xf32>
  %9 = train.sin %8 : tensor<?x7xf32>
  %10 = train.mean %9 over [0, 1] : (tensor<?x7xf32>) -> tensor<f32>
  return %10 : tensor<f32>
}
