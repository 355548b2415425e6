// RUN: dtc-opt %s %{step} --dtc-check-compiled

// Enough elements that kernels and their reductions are cut into several tasks.
train.input @x : tensor<?x29x523xf32>
train.state parameter @x_scale : tensor<29x523xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @w : tensor<523xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @b : tensor<523xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x29x523xf32>
  %x_scale = train.read @x_scale : tensor<29x523xf32>
  %0 = train.broadcast %x_scale to [1, 2] : (tensor<29x523xf32>) -> tensor<?x29x523xf32>
  %1 = train.mul %x, %0 : tensor<?x29x523xf32>
  %w = train.read @w : tensor<523xf32>
  %b = train.read @b : tensor<523xf32>
  %2 = train.layer_norm %1, %w, %b epsilon 0.01
      : (tensor<?x29x523xf32>, tensor<523xf32>, tensor<523xf32>) -> tensor<?x29x523xf32>
  %3 = train.gelu %2 : tensor<?x29x523xf32>
  %4 = train.reduce max %3 over [0, 1] : (tensor<?x29x523xf32>) -> tensor<523xf32>
  %5 = train.softmax %3 : tensor<?x29x523xf32>
  %6 = train.constant dense<100.0> : tensor<f32>
  %7 = train.broadcast %6 to [] : (tensor<f32>) -> tensor<?x29x523xf32>
  %8 = train.mul %5, %7 : tensor<?x29x523xf32>
  %9 = train.mean %3 over [1] : (tensor<?x29x523xf32>) -> tensor<?x523xf32>
  %10 = train.sin %4 : tensor<523xf32>
  %11 = train.mean %10 over [0] : (tensor<523xf32>) -> tensor<f32>
  %12 = train.sin %8 : tensor<?x29x523xf32>
  %13 = train.mean %12 over [0, 1, 2] : (tensor<?x29x523xf32>) -> tensor<f32>
  %14 = train.add %11, %13 : tensor<f32>
  %15 = train.sin %9 : tensor<?x523xf32>
  %16 = train.mean %15 over [0, 1] : (tensor<?x523xf32>) -> tensor<f32>
  %17 = train.add %14, %16 : tensor<f32>
  %18 = train.constant dense<100.0> : tensor<f32>
  %19 = train.mul %17, %18 : tensor<f32>
  return %19 : tensor<f32>
}
