// RUN: dtc-opt %s --dtc-check-gradients
// RUN: dtc-opt %s %{step} --dtc-check-meaning=pipeline=dtc-lower
// RUN: dtc-opt %s %{step} --dtc-check-compiled

// Two masks on one tensor, and masks on rows alone, on a parameter and on a scalar.
train.input @x : tensor<?x3x37xf32>
train.state parameter @x_scale : tensor<3x37xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @w : tensor<7x37xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @s : tensor<f32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x3x37xf32>
  %x_scale = train.read @x_scale : tensor<3x37xf32>
  %0 = train.broadcast %x_scale to [1, 2] : (tensor<3x37xf32>) -> tensor<?x3x37xf32>
  %1 = train.mul %x, %0 : tensor<?x3x37xf32>
  %2 = train.dropout %1 rate 0.5 : (tensor<?x3x37xf32>) -> tensor<?x3x37xf32>
  %3 = train.cos %1 : tensor<?x3x37xf32>
  %4 = train.dropout %3 rate 0.1 : (tensor<?x3x37xf32>) -> tensor<?x3x37xf32>
  %5 = train.add %2, %4 : tensor<?x3x37xf32>
  %w = train.read @w : tensor<7x37xf32>
  %6 = train.dropout %w rate 0.25 : (tensor<7x37xf32>) -> tensor<7x37xf32>
  %7 = train.linear %5, %6 : (tensor<?x3x37xf32>, tensor<7x37xf32>) -> tensor<?x3x7xf32>
  %8 = train.mean %1 over [1, 2] : (tensor<?x3x37xf32>) -> tensor<?xf32>
  %9 = train.dropout %8 rate 0.5 : (tensor<?xf32>) -> tensor<?xf32>
  %s = train.read @s : tensor<f32>
  %10 = train.dropout %s rate 0.3 : (tensor<f32>) -> tensor<f32>
  %11 = train.transpose %1 [0, 2, 1] : (tensor<?x3x37xf32>) -> tensor<?x37x3xf32>
  %12 = train.dropout %11 rate 0.9 : (tensor<?x37x3xf32>) -> tensor<?x37x3xf32>
  %13 = train.dropout %1 rate 0.0 : (tensor<?x3x37xf32>) -> tensor<?x3x37xf32>
  %14 = train.sin %7 : tensor<?x3x7xf32>
  %15 = train.mean %14 over [0, 1, 2] : (tensor<?x3x7xf32>) -> tensor<f32>
  %16 = train.sin %9 : tensor<?xf32>
  %17 = train.mean %16 over [0] : (tensor<?xf32>) -> tensor<f32>
  %18 = train.add %15, %17 : tensor<f32>
  %19 = train.sin %10 : tensor<f32>
  %20 = train.add %18, %19 : tensor<f32>
  %21 = train.sin %12 : tensor<?x37x3xf32>
  %22 = train.mean %21 over [0, 1, 2] : (tensor<?x37x3xf32>) -> tensor<f32>
  %23 = train.add %20, %22 : tensor<f32>
  %24 = train.sin %13 : tensor<?x3x37xf32>
  %25 = train.mean %24 over [0, 1, 2] : (tensor<?x3x37xf32>) -> tensor<f32>
  %26 = train.add %23, %25 : tensor<f32>
  return %26 : tensor<f32>
}
