// RUN: dtc-opt %s --split-input-file --dtc-check-gradients
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-meaning=pipeline=dtc-lower
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-compiled

// Every comparison of floats, and booleans combined.
train.input @x : tensor<?x19xf32>
train.state parameter @x_scale : tensor<19xf32> = #train.uniform<-0.7, 0.7>
train.input @y : tensor<?x19xf32>
train.state parameter @y_scale : tensor<19xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x19xf32>
  %x_scale = train.read @x_scale : tensor<19xf32>
  %0 = train.broadcast %x_scale to [1] : (tensor<19xf32>) -> tensor<?x19xf32>
  %1 = train.mul %x, %0 : tensor<?x19xf32>
  %y = train.read @y : tensor<?x19xf32>
  %y_scale = train.read @y_scale : tensor<19xf32>
  %2 = train.broadcast %y_scale to [1] : (tensor<19xf32>) -> tensor<?x19xf32>
  %3 = train.mul %y, %2 : tensor<?x19xf32>
  %4 = train.compare eq %1, %3 : (tensor<?x19xf32>, tensor<?x19xf32>) -> tensor<?x19xi1>
  %5 = train.compare ne %1, %3 : (tensor<?x19xf32>, tensor<?x19xf32>) -> tensor<?x19xi1>
  %6 = train.compare lt %1, %3 : (tensor<?x19xf32>, tensor<?x19xf32>) -> tensor<?x19xi1>
  %7 = train.compare le %1, %3 : (tensor<?x19xf32>, tensor<?x19xf32>) -> tensor<?x19xi1>
  %8 = train.compare gt %1, %3 : (tensor<?x19xf32>, tensor<?x19xf32>) -> tensor<?x19xi1>
  %9 = train.compare ge %1, %3 : (tensor<?x19xf32>, tensor<?x19xf32>) -> tensor<?x19xi1>
  %10 = train.or %4, %6 : tensor<?x19xi1>
  %11 = train.and %10, %7 : tensor<?x19xi1>
  %12 = train.not %9 : tensor<?x19xi1>
  %13 = train.and %12, %5 : tensor<?x19xi1>
  %14 = train.select %11, %1, %3
      : (tensor<?x19xi1>, tensor<?x19xf32>, tensor<?x19xf32>) -> tensor<?x19xf32>
  %15 = train.exp %3 : tensor<?x19xf32>
  %16 = train.select %13, %15, %1
      : (tensor<?x19xi1>, tensor<?x19xf32>, tensor<?x19xf32>) -> tensor<?x19xf32>
  %17 = train.cast %8 : (tensor<?x19xi1>) -> tensor<?x19xf32>
  %18 = train.mul %1, %17 : tensor<?x19xf32>
  %19 = train.sin %14 : tensor<?x19xf32>
  %20 = train.add %19, %16 : tensor<?x19xf32>
  %21 = train.sin %20 : tensor<?x19xf32>
  %22 = train.add %21, %18 : tensor<?x19xf32>
  %23 = train.sin %22 : tensor<?x19xf32>
  %24 = train.mean %23 over [0, 1] : (tensor<?x19xf32>) -> tensor<f32>
  return %24 : tensor<f32>
}

// -----

// Integer arithmetic makes a mask, which is transposed and so must be stored.
train.input @x : tensor<?x7x7xf32>
train.state parameter @x_scale : tensor<7x7xf32> = #train.uniform<-0.7, 0.7>
train.input @k : tensor<?x7x7xi64>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x7x7xf32>
  %x_scale = train.read @x_scale : tensor<7x7xf32>
  %0 = train.broadcast %x_scale to [1, 2] : (tensor<7x7xf32>) -> tensor<?x7x7xf32>
  %1 = train.mul %x, %0 : tensor<?x7x7xf32>
  %k = train.read @k : tensor<?x7x7xi64>
  %2 = train.iota 1 : tensor<?x7x7xi64>
  %3 = train.iota 2 : tensor<?x7x7xi64>
  %4 = train.iota 0 : tensor<?x7x7xi64>
  %5 = train.mul %2, %k : tensor<?x7x7xi64>
  %6 = train.add %5, %4 : tensor<?x7x7xi64>
  %7 = train.sub %6, %3 : tensor<?x7x7xi64>
  %8 = train.constant dense<-2> : tensor<i64>
  %9 = train.broadcast %8 to [] : (tensor<i64>) -> tensor<?x7x7xi64>
  %10 = train.max %7, %9 : tensor<?x7x7xi64>
  %11 = train.constant dense<5> : tensor<i64>
  %12 = train.broadcast %11 to [] : (tensor<i64>) -> tensor<?x7x7xi64>
  %13 = train.min %10, %12 : tensor<?x7x7xi64>
  %14 = train.compare eq %2, %3 : (tensor<?x7x7xi64>, tensor<?x7x7xi64>) -> tensor<?x7x7xi1>
  %15 = train.select %14, %k, %13
      : (tensor<?x7x7xi1>, tensor<?x7x7xi64>, tensor<?x7x7xi64>) -> tensor<?x7x7xi64>
  %16 = train.compare gt %15, %k : (tensor<?x7x7xi64>, tensor<?x7x7xi64>) -> tensor<?x7x7xi1>
  %17 = train.transpose %16 [0, 2, 1] : (tensor<?x7x7xi1>) -> tensor<?x7x7xi1>
  %18 = train.cast %15 : (tensor<?x7x7xi64>) -> tensor<?x7x7xf32>
  %19 = train.mul %1, %18 : tensor<?x7x7xf32>
  %20 = train.select %17, %1, %19
      : (tensor<?x7x7xi1>, tensor<?x7x7xf32>, tensor<?x7x7xf32>) -> tensor<?x7x7xf32>
  %21 = train.sin %20 : tensor<?x7x7xf32>
  %22 = train.mean %21 over [0, 1, 2] : (tensor<?x7x7xf32>) -> tensor<f32>
  return %22 : tensor<f32>
}

// -----

// Casts between floats, integers and booleans, and constants of each.
train.input @x : tensor<?x3xf32>
train.state parameter @x_scale : tensor<3xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x3xf32>
  %x_scale = train.read @x_scale : tensor<3xf32>
  %0 = train.broadcast %x_scale to [1] : (tensor<3xf32>) -> tensor<?x3xf32>
  %1 = train.mul %x, %0 : tensor<?x3xf32>
  %2 = train.constant dense<9.0> : tensor<f32>
  %3 = train.broadcast %2 to [] : (tensor<f32>) -> tensor<?x3xf32>
  %4 = train.mul %1, %3 : tensor<?x3xf32>
  %5 = train.cast %4 : (tensor<?x3xf32>) -> tensor<?x3xi64>
  %6 = train.cast %5 : (tensor<?x3xi64>) -> tensor<?x3xi1>
  %7 = train.constant dense<[true, false, true]> : tensor<3xi1>
  %8 = train.broadcast %7 to [1] : (tensor<3xi1>) -> tensor<?x3xi1>
  %9 = train.constant dense<[-3, 0, 5]> : tensor<3xi64>
  %10 = train.broadcast %9 to [1] : (tensor<3xi64>) -> tensor<?x3xi64>
  %11 = train.constant dense<[0.5, 0.0, -2.0]> : tensor<3xf32>
  %12 = train.broadcast %11 to [1] : (tensor<3xf32>) -> tensor<?x3xf32>
  %13 = train.cast %12 : (tensor<?x3xf32>) -> tensor<?x3xi1>
  %14 = train.select %8, %6, %13
      : (tensor<?x3xi1>, tensor<?x3xi1>, tensor<?x3xi1>) -> tensor<?x3xi1>
  %15 = train.cast %14 : (tensor<?x3xi1>) -> tensor<?x3xi64>
  %16 = train.add %15, %10 : tensor<?x3xi64>
  %17 = train.constant dense<5.0> : tensor<f32>
  %18 = train.broadcast %17 to [] : (tensor<f32>) -> tensor<?x3xf32>
  %19 = train.mul %1, %18 : tensor<?x3xf32>
  %20 = train.cast %19 : (tensor<?x3xf32>) -> tensor<?x3xi64>
  %21 = train.add %16, %20 : tensor<?x3xi64>
  %22 = train.cast %1 : (tensor<?x3xf32>) -> tensor<?x3xf32>
  %23 = train.cast %21 : (tensor<?x3xi64>) -> tensor<?x3xf32>
  %24 = train.mul %22, %23 : tensor<?x3xf32>
  %25 = train.add %24, %12 : tensor<?x3xf32>
  %26 = train.sin %25 : tensor<?x3xf32>
  %27 = train.mean %26 over [0, 1] : (tensor<?x3xf32>) -> tensor<f32>
  return %27 : tensor<f32>
}
