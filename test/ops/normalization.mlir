// RUN: dtc-opt %s --split-input-file --dtc-check-gradients
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-meaning=pipeline=dtc-lower
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-compiled

// Lines of 37.
train.input @x : tensor<?x3x37xf32>
train.state parameter @x_scale : tensor<3x37xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @w : tensor<37xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @b : tensor<37xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x3x37xf32>
  %x_scale = train.read @x_scale : tensor<3x37xf32>
  %0 = train.broadcast %x_scale to [1, 2] : (tensor<3x37xf32>) -> tensor<?x3x37xf32>
  %1 = train.mul %x, %0 : tensor<?x3x37xf32>
  %w = train.read @w : tensor<37xf32>
  %b = train.read @b : tensor<37xf32>
  %2 = train.layer_norm %1, %w, %b epsilon 0.01
      : (tensor<?x3x37xf32>, tensor<37xf32>, tensor<37xf32>) -> tensor<?x3x37xf32>
  %3 = train.layer_norm %1, %b epsilon 0.01
      : (tensor<?x3x37xf32>, tensor<37xf32>) -> tensor<?x3x37xf32>
  %4 = train.rms_norm %1, %w epsilon 0.01
      : (tensor<?x3x37xf32>, tensor<37xf32>) -> tensor<?x3x37xf32>
  %5 = train.constant dense<8.0> : tensor<f32>
  %6 = train.broadcast %5 to [] : (tensor<f32>) -> tensor<?x3x37xf32>
  %7 = train.mul %1, %6 : tensor<?x3x37xf32>
  %8 = train.softmax %7 : tensor<?x3x37xf32>
  %9 = train.sin %2 : tensor<?x3x37xf32>
  %10 = train.add %9, %3 : tensor<?x3x37xf32>
  %11 = train.sin %10 : tensor<?x3x37xf32>
  %12 = train.add %11, %4 : tensor<?x3x37xf32>
  %13 = train.sin %12 : tensor<?x3x37xf32>
  %14 = train.add %13, %8 : tensor<?x3x37xf32>
  %15 = train.sin %14 : tensor<?x3x37xf32>
  %16 = train.mean %15 over [0, 1, 2] : (tensor<?x3x37xf32>) -> tensor<f32>
  return %16 : tensor<f32>
}

// -----

// Lines of 1.
train.input @x : tensor<?x1xf32>
train.state parameter @x_scale : tensor<1xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @w : tensor<1xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @b : tensor<1xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x1xf32>
  %x_scale = train.read @x_scale : tensor<1xf32>
  %0 = train.broadcast %x_scale to [1] : (tensor<1xf32>) -> tensor<?x1xf32>
  %1 = train.mul %x, %0 : tensor<?x1xf32>
  %w = train.read @w : tensor<1xf32>
  %b = train.read @b : tensor<1xf32>
  %2 = train.layer_norm %1, %w, %b epsilon 0.01
      : (tensor<?x1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<?x1xf32>
  %3 = train.layer_norm %1, %b epsilon 0.01 : (tensor<?x1xf32>, tensor<1xf32>) -> tensor<?x1xf32>
  %4 = train.rms_norm %1, %w epsilon 0.01 : (tensor<?x1xf32>, tensor<1xf32>) -> tensor<?x1xf32>
  %5 = train.constant dense<8.0> : tensor<f32>
  %6 = train.broadcast %5 to [] : (tensor<f32>) -> tensor<?x1xf32>
  %7 = train.mul %1, %6 : tensor<?x1xf32>
  %8 = train.softmax %7 : tensor<?x1xf32>
  %9 = train.sin %2 : tensor<?x1xf32>
  %10 = train.add %9, %3 : tensor<?x1xf32>
  %11 = train.sin %10 : tensor<?x1xf32>
  %12 = train.add %11, %4 : tensor<?x1xf32>
  %13 = train.sin %12 : tensor<?x1xf32>
  %14 = train.add %13, %8 : tensor<?x1xf32>
  %15 = train.sin %14 : tensor<?x1xf32>
  %16 = train.mean %15 over [0, 1] : (tensor<?x1xf32>) -> tensor<f32>
  return %16 : tensor<f32>
}

// -----

// Strided lines, a single line, and a softmax over the rows.
train.input @x : tensor<?x19x7xf32>
train.state parameter @x_scale : tensor<19x7xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @w : tensor<19xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @v : tensor<19xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x19x7xf32>
  %x_scale = train.read @x_scale : tensor<19x7xf32>
  %0 = train.broadcast %x_scale to [1, 2] : (tensor<19x7xf32>) -> tensor<?x19x7xf32>
  %1 = train.mul %x, %0 : tensor<?x19x7xf32>
  %2 = train.transpose %1 [0, 2, 1] : (tensor<?x19x7xf32>) -> tensor<?x7x19xf32>
  %w = train.read @w : tensor<19xf32>
  %v = train.read @v : tensor<19xf32>
  %3 = train.layer_norm %2, %w, %v epsilon 0.01
      : (tensor<?x7x19xf32>, tensor<19xf32>, tensor<19xf32>) -> tensor<?x7x19xf32>
  %4 = train.softmax %3 : tensor<?x7x19xf32>
  %5 = train.rms_norm %v, %w epsilon 0.01 : (tensor<19xf32>, tensor<19xf32>) -> tensor<19xf32>
  %6 = train.reduce sum %2 over [1, 2] : (tensor<?x7x19xf32>) -> tensor<?xf32>
  %7 = train.softmax %6 : tensor<?xf32>
  %8 = train.sin %4 : tensor<?x7x19xf32>
  %9 = train.mean %8 over [0, 1, 2] : (tensor<?x7x19xf32>) -> tensor<f32>
  %10 = train.sin %5 : tensor<19xf32>
  %11 = train.mean %10 over [0] : (tensor<19xf32>) -> tensor<f32>
  %12 = train.add %9, %11 : tensor<f32>
  %13 = train.sin %7 : tensor<?xf32>
  %14 = train.mean %13 over [0] : (tensor<?xf32>) -> tensor<f32>
  %15 = train.add %12, %14 : tensor<f32>
  return %15 : tensor<f32>
}
