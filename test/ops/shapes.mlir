// RUN: dtc-opt %s --split-input-file --dtc-check-gradients
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-meaning=pipeline=dtc-lower
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-compiled

// Views of views: a reshape of a transpose or of a slice needs a copy.
train.input @x : tensor<?x4x6xf32>
train.state parameter @x_scale : tensor<4x6xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @w : tensor<3x5xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x4x6xf32>
  %x_scale = train.read @x_scale : tensor<4x6xf32>
  %0 = train.broadcast %x_scale to [1, 2] : (tensor<4x6xf32>) -> tensor<?x4x6xf32>
  %1 = train.mul %x, %0 : tensor<?x4x6xf32>
  %2 = train.transpose %1 [0, 2, 1] : (tensor<?x4x6xf32>) -> tensor<?x6x4xf32>
  %3 = train.reshape %2 : (tensor<?x6x4xf32>) -> tensor<?x3x8xf32>
  %4 = train.slice %3 axis 2 from 1 to 6 : (tensor<?x3x8xf32>) -> tensor<?x3x5xf32>
  %5 = train.reshape %4 : (tensor<?x3x5xf32>) -> tensor<?x15xf32>
  %6 = train.reshape %5 : (tensor<?x15xf32>) -> tensor<?x1x5x3xf32>
  %7 = train.transpose %6 [0, 3, 1, 2] : (tensor<?x1x5x3xf32>) -> tensor<?x3x1x5xf32>
  %w = train.read @w : tensor<3x5xf32>
  %8 = train.broadcast %w to [1, 3] : (tensor<3x5xf32>) -> tensor<?x3x1x5xf32>
  %9 = train.mul %7, %8 : tensor<?x3x1x5xf32>
  %10 = train.sin %9 : tensor<?x3x1x5xf32>
  %11 = train.mean %10 over [0, 1, 2, 3] : (tensor<?x3x1x5xf32>) -> tensor<f32>
  return %11 : tensor<f32>
}

// -----

// Broadcasts to the front, the middle and the end, and a reshape of one.
train.input @x : tensor<?x7xf32>
train.state parameter @x_scale : tensor<7xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @a : tensor<3x19xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @b : tensor<7xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x7xf32>
  %x_scale = train.read @x_scale : tensor<7xf32>
  %0 = train.broadcast %x_scale to [1] : (tensor<7xf32>) -> tensor<?x7xf32>
  %1 = train.mul %x, %0 : tensor<?x7xf32>
  %2 = train.broadcast %1 to [0, 2] : (tensor<?x7xf32>) -> tensor<?x3x7x19xf32>
  %a = train.read @a : tensor<3x19xf32>
  %3 = train.broadcast %a to [1, 3] : (tensor<3x19xf32>) -> tensor<?x3x7x19xf32>
  %4 = train.mul %2, %3 : tensor<?x3x7x19xf32>
  %b = train.read @b : tensor<7xf32>
  %5 = train.broadcast %b to [2] : (tensor<7xf32>) -> tensor<?x19x7x3xf32>
  %6 = train.reshape %5 : (tensor<?x19x7x3xf32>) -> tensor<?x3x7x19xf32>
  %7 = train.add %4, %6 : tensor<?x3x7x19xf32>
  %8 = train.sin %7 : tensor<?x3x7x19xf32>
  %9 = train.mean %8 over [0, 1, 2, 3] : (tensor<?x3x7x19xf32>) -> tensor<f32>
  return %9 : tensor<f32>
}

// -----

// Slices that overlap, that tile, and that leave gaps.
train.input @x : tensor<?x2x37xf32>
train.state parameter @x_scale : tensor<2x37xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x2x37xf32>
  %x_scale = train.read @x_scale : tensor<2x37xf32>
  %0 = train.broadcast %x_scale to [1, 2] : (tensor<2x37xf32>) -> tensor<?x2x37xf32>
  %1 = train.mul %x, %0 : tensor<?x2x37xf32>
  %2 = train.tanh %1 : tensor<?x2x37xf32>
  %3 = train.slice %1 axis 2 from 0 to 19 : (tensor<?x2x37xf32>) -> tensor<?x2x19xf32>
  %4 = train.slice %1 axis 2 from 18 to 37 : (tensor<?x2x37xf32>) -> tensor<?x2x19xf32>
  %5 = train.mul %3, %4 : tensor<?x2x19xf32>
  %6 = train.slice %2 axis 2 from 1 to 8 : (tensor<?x2x37xf32>) -> tensor<?x2x7xf32>
  %7 = train.slice %2 axis 2 from 20 to 27 : (tensor<?x2x37xf32>) -> tensor<?x2x7xf32>
  %8 = train.mul %6, %7 : tensor<?x2x7xf32>
  %9 = train.cos %1 : tensor<?x2x37xf32>
  %10 = train.slice %9 axis 1 from 0 to 1 : (tensor<?x2x37xf32>) -> tensor<?x1x37xf32>
  %11 = train.slice %9 axis 1 from 1 to 2 : (tensor<?x2x37xf32>) -> tensor<?x1x37xf32>
  %12 = train.sub %10, %11 : tensor<?x1x37xf32>
  %13 = train.sin %5 : tensor<?x2x19xf32>
  %14 = train.mean %13 over [0, 1, 2] : (tensor<?x2x19xf32>) -> tensor<f32>
  %15 = train.sin %8 : tensor<?x2x7xf32>
  %16 = train.mean %15 over [0, 1, 2] : (tensor<?x2x7xf32>) -> tensor<f32>
  %17 = train.add %14, %16 : tensor<f32>
  %18 = train.sin %12 : tensor<?x1x37xf32>
  %19 = train.mean %18 over [0, 1, 2] : (tensor<?x1x37xf32>) -> tensor<f32>
  %20 = train.add %17, %19 : tensor<f32>
  return %20 : tensor<f32>
}

// -----

// Concatenations of inputs, parameters, broadcasts, repeats and other concatenations.
train.input @x : tensor<?x2x7xf32>
train.state parameter @x_scale : tensor<2x7xf32> = #train.uniform<-0.7, 0.7>
train.input @y : tensor<?x2x1xf32>
train.state parameter @w : tensor<2x3xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @v : tensor<1x3xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @u : tensor<5x18xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x2x7xf32>
  %x_scale = train.read @x_scale : tensor<2x7xf32>
  %0 = train.broadcast %x_scale to [1, 2] : (tensor<2x7xf32>) -> tensor<?x2x7xf32>
  %1 = train.mul %x, %0 : tensor<?x2x7xf32>
  %y = train.read @y : tensor<?x2x1xf32>
  %w = train.read @w : tensor<2x3xf32>
  %v = train.read @v : tensor<1x3xf32>
  %2 = train.broadcast %w to [1, 2] : (tensor<2x3xf32>) -> tensor<?x2x3xf32>
  %3 = train.concat %1, %y, %2, %1 axis 2
      : (tensor<?x2x7xf32>, tensor<?x2x1xf32>, tensor<?x2x3xf32>, tensor<?x2x7xf32>)
      -> tensor<?x2x18xf32>
  %4 = train.concat %y, %1 axis 2 : (tensor<?x2x1xf32>, tensor<?x2x7xf32>) -> tensor<?x2x8xf32>
  %5 = train.tanh %3 : tensor<?x2x18xf32>
  %6 = train.concat %3, %5, %3 axis 1
      : (tensor<?x2x18xf32>, tensor<?x2x18xf32>, tensor<?x2x18xf32>) -> tensor<?x6x18xf32>
  %u = train.read @u : tensor<5x18xf32>
  %7 = train.linear %6, %u : (tensor<?x6x18xf32>, tensor<5x18xf32>) -> tensor<?x6x5xf32>
  %8 = train.concat %w, %v, %w axis 0
      : (tensor<2x3xf32>, tensor<1x3xf32>, tensor<2x3xf32>) -> tensor<5x3xf32>
  %9 = train.concat %1 axis 1 : (tensor<?x2x7xf32>) -> tensor<?x2x7xf32>
  %10 = train.sin %7 : tensor<?x6x5xf32>
  %11 = train.mean %10 over [0, 1, 2] : (tensor<?x6x5xf32>) -> tensor<f32>
  %12 = train.sin %4 : tensor<?x2x8xf32>
  %13 = train.mean %12 over [0, 1, 2] : (tensor<?x2x8xf32>) -> tensor<f32>
  %14 = train.add %11, %13 : tensor<f32>
  %15 = train.sin %8 : tensor<5x3xf32>
  %16 = train.mean %15 over [0, 1] : (tensor<5x3xf32>) -> tensor<f32>
  %17 = train.add %14, %16 : tensor<f32>
  %18 = train.sin %9 : tensor<?x2x7xf32>
  %19 = train.mean %18 over [0, 1, 2] : (tensor<?x2x7xf32>) -> tensor<f32>
  %20 = train.add %17, %19 : tensor<f32>
  return %20 : tensor<f32>
}
