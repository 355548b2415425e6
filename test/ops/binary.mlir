// RUN: dtc-opt %s --split-input-file --dtc-check-gradients
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-meaning=pipeline=dtc-lower
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-compiled

// Both operands need gradients, and one is transposed.
train.input @x : tensor<?x7x19xf32>
train.state parameter @x_scale : tensor<7x19xf32> = #train.uniform<-0.7, 0.7>
train.input @y : tensor<?x19x7xf32>
train.state parameter @y_scale : tensor<19x7xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x7x19xf32>
  %x_scale = train.read @x_scale : tensor<7x19xf32>
  %0 = train.broadcast %x_scale to [1, 2] : (tensor<7x19xf32>) -> tensor<?x7x19xf32>
  %1 = train.mul %x, %0 : tensor<?x7x19xf32>
  %y = train.read @y : tensor<?x19x7xf32>
  %y_scale = train.read @y_scale : tensor<19x7xf32>
  %2 = train.broadcast %y_scale to [1, 2] : (tensor<19x7xf32>) -> tensor<?x19x7xf32>
  %3 = train.mul %y, %2 : tensor<?x19x7xf32>
  %4 = train.transpose %3 [0, 2, 1] : (tensor<?x19x7xf32>) -> tensor<?x7x19xf32>
  %5 = train.exp %4 : tensor<?x7x19xf32>
  %6 = train.div %1, %5 : tensor<?x7x19xf32>
  %7 = train.add %1, %4 : tensor<?x7x19xf32>
  %8 = train.sub %1, %4 : tensor<?x7x19xf32>
  %9 = train.mul %1, %4 : tensor<?x7x19xf32>
  %10 = train.max %1, %4 : tensor<?x7x19xf32>
  %11 = train.min %1, %4 : tensor<?x7x19xf32>
  %12 = train.sin %7 : tensor<?x7x19xf32>
  %13 = train.add %12, %8 : tensor<?x7x19xf32>
  %14 = train.sin %13 : tensor<?x7x19xf32>
  %15 = train.add %14, %9 : tensor<?x7x19xf32>
  %16 = train.sin %15 : tensor<?x7x19xf32>
  %17 = train.add %16, %10 : tensor<?x7x19xf32>
  %18 = train.sin %17 : tensor<?x7x19xf32>
  %19 = train.add %18, %11 : tensor<?x7x19xf32>
  %20 = train.sin %19 : tensor<?x7x19xf32>
  %21 = train.add %20, %6 : tensor<?x7x19xf32>
  %22 = train.sin %21 : tensor<?x7x19xf32>
  %23 = train.mean %22 over [0, 1, 2] : (tensor<?x7x19xf32>) -> tensor<f32>
  return %23 : tensor<f32>
}

// -----

// An operand meets itself, so maxima and minima tie everywhere.
train.input @x : tensor<?x1xf32>
train.state parameter @x_scale : tensor<1xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x1xf32>
  %x_scale = train.read @x_scale : tensor<1xf32>
  %0 = train.broadcast %x_scale to [1] : (tensor<1xf32>) -> tensor<?x1xf32>
  %1 = train.mul %x, %0 : tensor<?x1xf32>
  %2 = train.add %1, %1 : tensor<?x1xf32>
  %3 = train.sub %1, %1 : tensor<?x1xf32>
  %4 = train.mul %1, %1 : tensor<?x1xf32>
  %5 = train.max %1, %1 : tensor<?x1xf32>
  %6 = train.min %1, %1 : tensor<?x1xf32>
  %7 = train.sin %2 : tensor<?x1xf32>
  %8 = train.add %7, %3 : tensor<?x1xf32>
  %9 = train.sin %8 : tensor<?x1xf32>
  %10 = train.add %9, %4 : tensor<?x1xf32>
  %11 = train.sin %10 : tensor<?x1xf32>
  %12 = train.add %11, %5 : tensor<?x1xf32>
  %13 = train.sin %12 : tensor<?x1xf32>
  %14 = train.add %13, %6 : tensor<?x1xf32>
  %15 = train.sin %14 : tensor<?x1xf32>
  %16 = train.mean %15 over [0, 1] : (tensor<?x1xf32>) -> tensor<f32>
  return %16 : tensor<f32>
}

// -----

// Scalars, and a tensor that is nothing but rows.
train.input @x : tensor<?xf32>
train.state parameter @a : tensor<f32> = #train.uniform<-0.7, 0.7>
train.state parameter @b : tensor<f32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?xf32>
  %a = train.read @a : tensor<f32>
  %b = train.read @b : tensor<f32>
  %0 = train.sub %a, %b : tensor<f32>
  %1 = train.rows : tensor<f32>
  %2 = train.mul %0, %1 : tensor<f32>
  %3 = train.broadcast %2 to [] : (tensor<f32>) -> tensor<?xf32>
  %4 = train.mul %x, %3 : tensor<?xf32>
  %5 = train.sin %4 : tensor<?xf32>
  %6 = train.mean %5 over [0] : (tensor<?xf32>) -> tensor<f32>
  return %6 : tensor<f32>
}
