// RUN: dtc-opt %s --split-input-file --dtc-check-gradients
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-meaning=pipeline=dtc-lower
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-compiled

// The sum over every set of axes.
train.input @x : tensor<?x7x19xf32>
train.state parameter @x_scale : tensor<7x19xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x7x19xf32>
  %x_scale = train.read @x_scale : tensor<7x19xf32>
  %0 = train.broadcast %x_scale to [1, 2] : (tensor<7x19xf32>) -> tensor<?x7x19xf32>
  %1 = train.mul %x, %0 : tensor<?x7x19xf32>
  %2 = train.constant dense<0.25> : tensor<f32>
  %3 = train.broadcast %2 to [] : (tensor<f32>) -> tensor<?x7x19xf32>
  %4 = train.mul %1, %3 : tensor<?x7x19xf32>
  %5 = train.reduce sum %4 over [] : (tensor<?x7x19xf32>) -> tensor<?x7x19xf32>
  %6 = train.reduce sum %4 over [0] : (tensor<?x7x19xf32>) -> tensor<7x19xf32>
  %7 = train.reduce sum %4 over [1] : (tensor<?x7x19xf32>) -> tensor<?x19xf32>
  %8 = train.reduce sum %4 over [2] : (tensor<?x7x19xf32>) -> tensor<?x7xf32>
  %9 = train.reduce sum %4 over [0, 1] : (tensor<?x7x19xf32>) -> tensor<19xf32>
  %10 = train.reduce sum %4 over [0, 2] : (tensor<?x7x19xf32>) -> tensor<7xf32>
  %11 = train.reduce sum %4 over [1, 2] : (tensor<?x7x19xf32>) -> tensor<?xf32>
  %12 = train.reduce sum %4 over [0, 1, 2] : (tensor<?x7x19xf32>) -> tensor<f32>
  %13 = train.sin %5 : tensor<?x7x19xf32>
  %14 = train.mean %13 over [0, 1, 2] : (tensor<?x7x19xf32>) -> tensor<f32>
  %15 = train.sin %6 : tensor<7x19xf32>
  %16 = train.mean %15 over [0, 1] : (tensor<7x19xf32>) -> tensor<f32>
  %17 = train.add %14, %16 : tensor<f32>
  %18 = train.sin %7 : tensor<?x19xf32>
  %19 = train.mean %18 over [0, 1] : (tensor<?x19xf32>) -> tensor<f32>
  %20 = train.add %17, %19 : tensor<f32>
  %21 = train.sin %8 : tensor<?x7xf32>
  %22 = train.mean %21 over [0, 1] : (tensor<?x7xf32>) -> tensor<f32>
  %23 = train.add %20, %22 : tensor<f32>
  %24 = train.sin %9 : tensor<19xf32>
  %25 = train.mean %24 over [0] : (tensor<19xf32>) -> tensor<f32>
  %26 = train.add %23, %25 : tensor<f32>
  %27 = train.sin %10 : tensor<7xf32>
  %28 = train.mean %27 over [0] : (tensor<7xf32>) -> tensor<f32>
  %29 = train.add %26, %28 : tensor<f32>
  %30 = train.sin %11 : tensor<?xf32>
  %31 = train.mean %30 over [0] : (tensor<?xf32>) -> tensor<f32>
  %32 = train.add %29, %31 : tensor<f32>
  %33 = train.sin %12 : tensor<f32>
  %34 = train.add %32, %33 : tensor<f32>
  return %34 : tensor<f32>
}

// -----

// The max over every set of axes.
train.input @x : tensor<?x7x19xf32>
train.state parameter @x_scale : tensor<7x19xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x7x19xf32>
  %x_scale = train.read @x_scale : tensor<7x19xf32>
  %0 = train.broadcast %x_scale to [1, 2] : (tensor<7x19xf32>) -> tensor<?x7x19xf32>
  %1 = train.mul %x, %0 : tensor<?x7x19xf32>
  %2 = train.reduce max %1 over [] : (tensor<?x7x19xf32>) -> tensor<?x7x19xf32>
  %3 = train.reduce max %1 over [0] : (tensor<?x7x19xf32>) -> tensor<7x19xf32>
  %4 = train.reduce max %1 over [1] : (tensor<?x7x19xf32>) -> tensor<?x19xf32>
  %5 = train.reduce max %1 over [2] : (tensor<?x7x19xf32>) -> tensor<?x7xf32>
  %6 = train.reduce max %1 over [0, 1] : (tensor<?x7x19xf32>) -> tensor<19xf32>
  %7 = train.reduce max %1 over [0, 2] : (tensor<?x7x19xf32>) -> tensor<7xf32>
  %8 = train.reduce max %1 over [1, 2] : (tensor<?x7x19xf32>) -> tensor<?xf32>
  %9 = train.reduce max %1 over [0, 1, 2] : (tensor<?x7x19xf32>) -> tensor<f32>
  %10 = train.sin %2 : tensor<?x7x19xf32>
  %11 = train.mean %10 over [0, 1, 2] : (tensor<?x7x19xf32>) -> tensor<f32>
  %12 = train.sin %3 : tensor<7x19xf32>
  %13 = train.mean %12 over [0, 1] : (tensor<7x19xf32>) -> tensor<f32>
  %14 = train.add %11, %13 : tensor<f32>
  %15 = train.sin %4 : tensor<?x19xf32>
  %16 = train.mean %15 over [0, 1] : (tensor<?x19xf32>) -> tensor<f32>
  %17 = train.add %14, %16 : tensor<f32>
  %18 = train.sin %5 : tensor<?x7xf32>
  %19 = train.mean %18 over [0, 1] : (tensor<?x7xf32>) -> tensor<f32>
  %20 = train.add %17, %19 : tensor<f32>
  %21 = train.sin %6 : tensor<19xf32>
  %22 = train.mean %21 over [0] : (tensor<19xf32>) -> tensor<f32>
  %23 = train.add %20, %22 : tensor<f32>
  %24 = train.sin %7 : tensor<7xf32>
  %25 = train.mean %24 over [0] : (tensor<7xf32>) -> tensor<f32>
  %26 = train.add %23, %25 : tensor<f32>
  %27 = train.sin %8 : tensor<?xf32>
  %28 = train.mean %27 over [0] : (tensor<?xf32>) -> tensor<f32>
  %29 = train.add %26, %28 : tensor<f32>
  %30 = train.sin %9 : tensor<f32>
  %31 = train.add %29, %30 : tensor<f32>
  return %31 : tensor<f32>
}

// -----

// The mean over every set of axes.
train.input @x : tensor<?x7x19xf32>
train.state parameter @x_scale : tensor<7x19xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x7x19xf32>
  %x_scale = train.read @x_scale : tensor<7x19xf32>
  %0 = train.broadcast %x_scale to [1, 2] : (tensor<7x19xf32>) -> tensor<?x7x19xf32>
  %1 = train.mul %x, %0 : tensor<?x7x19xf32>
  %2 = train.mean %1 over [] : (tensor<?x7x19xf32>) -> tensor<?x7x19xf32>
  %3 = train.mean %1 over [0] : (tensor<?x7x19xf32>) -> tensor<7x19xf32>
  %4 = train.mean %1 over [1] : (tensor<?x7x19xf32>) -> tensor<?x19xf32>
  %5 = train.mean %1 over [2] : (tensor<?x7x19xf32>) -> tensor<?x7xf32>
  %6 = train.mean %1 over [0, 1] : (tensor<?x7x19xf32>) -> tensor<19xf32>
  %7 = train.mean %1 over [0, 2] : (tensor<?x7x19xf32>) -> tensor<7xf32>
  %8 = train.mean %1 over [1, 2] : (tensor<?x7x19xf32>) -> tensor<?xf32>
  %9 = train.mean %1 over [0, 1, 2] : (tensor<?x7x19xf32>) -> tensor<f32>
  %10 = train.sin %2 : tensor<?x7x19xf32>
  %11 = train.mean %10 over [0, 1, 2] : (tensor<?x7x19xf32>) -> tensor<f32>
  %12 = train.sin %3 : tensor<7x19xf32>
  %13 = train.mean %12 over [0, 1] : (tensor<7x19xf32>) -> tensor<f32>
  %14 = train.add %11, %13 : tensor<f32>
  %15 = train.sin %4 : tensor<?x19xf32>
  %16 = train.mean %15 over [0, 1] : (tensor<?x19xf32>) -> tensor<f32>
  %17 = train.add %14, %16 : tensor<f32>
  %18 = train.sin %5 : tensor<?x7xf32>
  %19 = train.mean %18 over [0, 1] : (tensor<?x7xf32>) -> tensor<f32>
  %20 = train.add %17, %19 : tensor<f32>
  %21 = train.sin %6 : tensor<19xf32>
  %22 = train.mean %21 over [0] : (tensor<19xf32>) -> tensor<f32>
  %23 = train.add %20, %22 : tensor<f32>
  %24 = train.sin %7 : tensor<7xf32>
  %25 = train.mean %24 over [0] : (tensor<7xf32>) -> tensor<f32>
  %26 = train.add %23, %25 : tensor<f32>
  %27 = train.sin %8 : tensor<?xf32>
  %28 = train.mean %27 over [0] : (tensor<?xf32>) -> tensor<f32>
  %29 = train.add %26, %28 : tensor<f32>
  %30 = train.sin %9 : tensor<f32>
  %31 = train.add %29, %30 : tensor<f32>
  return %31 : tensor<f32>
}

// -----

// Axes of size 1, a transposed operand, a parameter, and maxima that tie along a broadcast.
train.input @x : tensor<?x1x5x37xf32>
train.state parameter @x_scale : tensor<1x5x37xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @w : tensor<3x4x5xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x1x5x37xf32>
  %x_scale = train.read @x_scale : tensor<1x5x37xf32>
  %0 = train.broadcast %x_scale to [1, 2, 3] : (tensor<1x5x37xf32>) -> tensor<?x1x5x37xf32>
  %1 = train.mul %x, %0 : tensor<?x1x5x37xf32>
  %2 = train.transpose %1 [0, 3, 1, 2] : (tensor<?x1x5x37xf32>) -> tensor<?x37x1x5xf32>
  %w = train.read @w : tensor<3x4x5xf32>
  %3 = train.reduce sum %2 over [2] : (tensor<?x37x1x5xf32>) -> tensor<?x37x5xf32>
  %4 = train.reduce max %2 over [1, 3] : (tensor<?x37x1x5xf32>) -> tensor<?x1xf32>
  %5 = train.mean %2 over [0, 2] : (tensor<?x37x1x5xf32>) -> tensor<37x5xf32>
  %6 = train.reduce max %w over [0, 2] : (tensor<3x4x5xf32>) -> tensor<4xf32>
  %7 = train.broadcast %w to [0, 1, 2] : (tensor<3x4x5xf32>) -> tensor<3x4x5x3xf32>
  %8 = train.reduce max %7 over [3] : (tensor<3x4x5x3xf32>) -> tensor<3x4x5xf32>
  %9 = train.sin %3 : tensor<?x37x5xf32>
  %10 = train.mean %9 over [0, 1, 2] : (tensor<?x37x5xf32>) -> tensor<f32>
  %11 = train.sin %4 : tensor<?x1xf32>
  %12 = train.mean %11 over [0, 1] : (tensor<?x1xf32>) -> tensor<f32>
  %13 = train.add %10, %12 : tensor<f32>
  %14 = train.sin %5 : tensor<37x5xf32>
  %15 = train.mean %14 over [0, 1] : (tensor<37x5xf32>) -> tensor<f32>
  %16 = train.add %13, %15 : tensor<f32>
  %17 = train.sin %6 : tensor<4xf32>
  %18 = train.mean %17 over [0] : (tensor<4xf32>) -> tensor<f32>
  %19 = train.add %16, %18 : tensor<f32>
  %20 = train.sin %8 : tensor<3x4x5xf32>
  %21 = train.mean %20 over [0, 1, 2] : (tensor<3x4x5xf32>) -> tensor<f32>
  %22 = train.add %19, %21 : tensor<f32>
  return %22 : tensor<f32>
}

// -----

// Each reduction feeds the next, through broadcasts in all directions.
train.input @x : tensor<?x19xf32>
train.state parameter @x_scale : tensor<19xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x19xf32>
  %x_scale = train.read @x_scale : tensor<19xf32>
  %0 = train.broadcast %x_scale to [1] : (tensor<19xf32>) -> tensor<?x19xf32>
  %1 = train.mul %x, %0 : tensor<?x19xf32>
  %2 = train.reduce max %1 over [1] : (tensor<?x19xf32>) -> tensor<?xf32>
  %3 = train.broadcast %2 to [0] : (tensor<?xf32>) -> tensor<?x19xf32>
  %4 = train.add %1, %3 : tensor<?x19xf32>
  %5 = train.tanh %4 : tensor<?x19xf32>
  %6 = train.mean %5 over [0] : (tensor<?x19xf32>) -> tensor<19xf32>
  %7 = train.broadcast %6 to [1] : (tensor<19xf32>) -> tensor<?x19xf32>
  %8 = train.add %5, %7 : tensor<?x19xf32>
  %9 = train.tanh %8 : tensor<?x19xf32>
  %10 = train.mean %9 over [0, 1] : (tensor<?x19xf32>) -> tensor<f32>
  %11 = train.broadcast %10 to [] : (tensor<f32>) -> tensor<?x19xf32>
  %12 = train.add %9, %11 : tensor<?x19xf32>
  %13 = train.tanh %12 : tensor<?x19xf32>
  %14 = train.reduce sum %13 over [1] : (tensor<?x19xf32>) -> tensor<?xf32>
  %15 = train.broadcast %14 to [0] : (tensor<?xf32>) -> tensor<?x19xf32>
  %16 = train.add %13, %15 : tensor<?x19xf32>
  %17 = train.tanh %16 : tensor<?x19xf32>
  %18 = train.sin %17 : tensor<?x19xf32>
  %19 = train.mean %18 over [0, 1] : (tensor<?x19xf32>) -> tensor<f32>
  return %19 : tensor<f32>
}
