// RUN: dtc-opt %s --split-input-file --dtc-check-gradients
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-meaning=pipeline=dtc-lower
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-compiled

// Lines of 37 end in part of a vector.
train.input @x : tensor<?x37xf32>
train.state parameter @x_scale : tensor<37xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x37xf32>
  %x_scale = train.read @x_scale : tensor<37xf32>
  %0 = train.broadcast %x_scale to [1] : (tensor<37xf32>) -> tensor<?x37xf32>
  %1 = train.mul %x, %0 : tensor<?x37xf32>
  %2 = train.mul %1, %1 : tensor<?x37xf32>
  %3 = train.constant dense<0.5> : tensor<f32>
  %4 = train.broadcast %3 to [] : (tensor<f32>) -> tensor<?x37xf32>
  %5 = train.add %2, %4 : tensor<?x37xf32>
  %6 = train.neg %1 : tensor<?x37xf32>
  %7 = train.abs %1 : tensor<?x37xf32>
  %8 = train.exp %1 : tensor<?x37xf32>
  %9 = train.tanh %1 : tensor<?x37xf32>
  %10 = train.erf %1 : tensor<?x37xf32>
  %11 = train.cos %1 : tensor<?x37xf32>
  %12 = train.log %5 : tensor<?x37xf32>
  %13 = train.sqrt %5 : tensor<?x37xf32>
  %14 = train.sin %6 : tensor<?x37xf32>
  %15 = train.add %14, %7 : tensor<?x37xf32>
  %16 = train.sin %15 : tensor<?x37xf32>
  %17 = train.add %16, %8 : tensor<?x37xf32>
  %18 = train.sin %17 : tensor<?x37xf32>
  %19 = train.add %18, %9 : tensor<?x37xf32>
  %20 = train.sin %19 : tensor<?x37xf32>
  %21 = train.add %20, %10 : tensor<?x37xf32>
  %22 = train.sin %21 : tensor<?x37xf32>
  %23 = train.add %22, %11 : tensor<?x37xf32>
  %24 = train.sin %23 : tensor<?x37xf32>
  %25 = train.add %24, %12 : tensor<?x37xf32>
  %26 = train.sin %25 : tensor<?x37xf32>
  %27 = train.add %26, %13 : tensor<?x37xf32>
  %28 = train.sin %27 : tensor<?x37xf32>
  %29 = train.mean %28 over [0, 1] : (tensor<?x37xf32>) -> tensor<f32>
  return %29 : tensor<f32>
}

// -----

// Activations, on inputs that reach into their tails.
train.input @x : tensor<?x7x19xf32>
train.state parameter @x_scale : tensor<7x19xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x7x19xf32>
  %x_scale = train.read @x_scale : tensor<7x19xf32>
  %0 = train.broadcast %x_scale to [1, 2] : (tensor<7x19xf32>) -> tensor<?x7x19xf32>
  %1 = train.mul %x, %0 : tensor<?x7x19xf32>
  %2 = train.constant dense<12.0> : tensor<f32>
  %3 = train.broadcast %2 to [] : (tensor<f32>) -> tensor<?x7x19xf32>
  %4 = train.mul %1, %3 : tensor<?x7x19xf32>
  %5 = train.relu %4 : tensor<?x7x19xf32>
  %6 = train.sigmoid %4 : tensor<?x7x19xf32>
  %7 = train.silu %4 : tensor<?x7x19xf32>
  %8 = train.gelu %4 : tensor<?x7x19xf32>
  %9 = train.gelu_tanh %4 : tensor<?x7x19xf32>
  %10 = train.sin %5 : tensor<?x7x19xf32>
  %11 = train.add %10, %6 : tensor<?x7x19xf32>
  %12 = train.sin %11 : tensor<?x7x19xf32>
  %13 = train.add %12, %7 : tensor<?x7x19xf32>
  %14 = train.sin %13 : tensor<?x7x19xf32>
  %15 = train.add %14, %8 : tensor<?x7x19xf32>
  %16 = train.sin %15 : tensor<?x7x19xf32>
  %17 = train.add %16, %9 : tensor<?x7x19xf32>
  %18 = train.sin %17 : tensor<?x7x19xf32>
  %19 = train.mean %18 over [0, 1, 2] : (tensor<?x7x19xf32>) -> tensor<f32>
  return %19 : tensor<f32>
}
