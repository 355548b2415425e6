// RUN: dtc-opt %s --split-input-file --dtc-check-gradients
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-meaning=pipeline=dtc-lower
// RUN: dtc-opt %s --split-input-file %{step} --dtc-check-compiled

// Causal, with odd sizes.
train.input @q : tensor<?x19x3x7xf32>
train.state parameter @q_scale : tensor<19x3x7xf32> = #train.uniform<-0.7, 0.7>
train.input @k : tensor<?x19x3x7xf32>
train.state parameter @k_scale : tensor<19x3x7xf32> = #train.uniform<-0.7, 0.7>
train.input @v : tensor<?x19x3x7xf32>
train.state parameter @v_scale : tensor<19x3x7xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %q = train.read @q : tensor<?x19x3x7xf32>
  %q_scale = train.read @q_scale : tensor<19x3x7xf32>
  %0 = train.broadcast %q_scale to [1, 2, 3] : (tensor<19x3x7xf32>) -> tensor<?x19x3x7xf32>
  %1 = train.mul %q, %0 : tensor<?x19x3x7xf32>
  %2 = train.constant dense<4.0> : tensor<f32>
  %3 = train.broadcast %2 to [] : (tensor<f32>) -> tensor<?x19x3x7xf32>
  %4 = train.mul %1, %3 : tensor<?x19x3x7xf32>
  %k = train.read @k : tensor<?x19x3x7xf32>
  %k_scale = train.read @k_scale : tensor<19x3x7xf32>
  %5 = train.broadcast %k_scale to [1, 2, 3] : (tensor<19x3x7xf32>) -> tensor<?x19x3x7xf32>
  %6 = train.mul %k, %5 : tensor<?x19x3x7xf32>
  %v = train.read @v : tensor<?x19x3x7xf32>
  %v_scale = train.read @v_scale : tensor<19x3x7xf32>
  %7 = train.broadcast %v_scale to [1, 2, 3] : (tensor<19x3x7xf32>) -> tensor<?x19x3x7xf32>
  %8 = train.mul %v, %7 : tensor<?x19x3x7xf32>
  %9, %unused15 = train.attention %4, %6, %8 scale 0.5 causal
      : (tensor<?x19x3x7xf32>, tensor<?x19x3x7xf32>, tensor<?x19x3x7xf32>)
      -> (tensor<?x19x3x7xf32>, tensor<?x3x19xf32>)
  %10 = train.sin %9 : tensor<?x19x3x7xf32>
  %11 = train.mean %10 over [0, 1, 2, 3] : (tensor<?x19x3x7xf32>) -> tensor<f32>
  return %11 : tensor<f32>
}

// -----

// Grouped queries, other lengths for keys than for queries, and dropout.
train.input @q : tensor<?x3x6x5xf32>
train.state parameter @q_scale : tensor<3x6x5xf32> = #train.uniform<-0.7, 0.7>
train.input @k : tensor<?x37x2x5xf32>
train.state parameter @k_scale : tensor<37x2x5xf32> = #train.uniform<-0.7, 0.7>
train.input @v : tensor<?x37x2x5xf32>
train.state parameter @v_scale : tensor<37x2x5xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %q = train.read @q : tensor<?x3x6x5xf32>
  %q_scale = train.read @q_scale : tensor<3x6x5xf32>
  %0 = train.broadcast %q_scale to [1, 2, 3] : (tensor<3x6x5xf32>) -> tensor<?x3x6x5xf32>
  %1 = train.mul %q, %0 : tensor<?x3x6x5xf32>
  %2 = train.constant dense<4.0> : tensor<f32>
  %3 = train.broadcast %2 to [] : (tensor<f32>) -> tensor<?x3x6x5xf32>
  %4 = train.mul %1, %3 : tensor<?x3x6x5xf32>
  %k = train.read @k : tensor<?x37x2x5xf32>
  %k_scale = train.read @k_scale : tensor<37x2x5xf32>
  %5 = train.broadcast %k_scale to [1, 2, 3] : (tensor<37x2x5xf32>) -> tensor<?x37x2x5xf32>
  %6 = train.mul %k, %5 : tensor<?x37x2x5xf32>
  %v = train.read @v : tensor<?x37x2x5xf32>
  %v_scale = train.read @v_scale : tensor<37x2x5xf32>
  %7 = train.broadcast %v_scale to [1, 2, 3] : (tensor<37x2x5xf32>) -> tensor<?x37x2x5xf32>
  %8 = train.mul %v, %7 : tensor<?x37x2x5xf32>
  %9, %unused15 = train.attention %4, %6, %8 scale 0.5 dropout 0.25
      : (tensor<?x3x6x5xf32>, tensor<?x37x2x5xf32>, tensor<?x37x2x5xf32>)
      -> (tensor<?x3x6x5xf32>, tensor<?x6x3xf32>)
  %10 = train.sin %9 : tensor<?x3x6x5xf32>
  %11 = train.mean %10 over [0, 1, 2, 3] : (tensor<?x3x6x5xf32>) -> tensor<f32>
  return %11 : tensor<f32>
}

// -----

// Every size is 1.
train.input @q : tensor<?x1x1x1xf32>
train.state parameter @q_scale : tensor<1x1x1xf32> = #train.uniform<-0.7, 0.7>
train.input @k : tensor<?x1x1x1xf32>
train.state parameter @k_scale : tensor<1x1x1xf32> = #train.uniform<-0.7, 0.7>
train.input @v : tensor<?x1x1x1xf32>
train.state parameter @v_scale : tensor<1x1x1xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %q = train.read @q : tensor<?x1x1x1xf32>
  %q_scale = train.read @q_scale : tensor<1x1x1xf32>
  %0 = train.broadcast %q_scale to [1, 2, 3] : (tensor<1x1x1xf32>) -> tensor<?x1x1x1xf32>
  %1 = train.mul %q, %0 : tensor<?x1x1x1xf32>
  %2 = train.constant dense<4.0> : tensor<f32>
  %3 = train.broadcast %2 to [] : (tensor<f32>) -> tensor<?x1x1x1xf32>
  %4 = train.mul %1, %3 : tensor<?x1x1x1xf32>
  %k = train.read @k : tensor<?x1x1x1xf32>
  %k_scale = train.read @k_scale : tensor<1x1x1xf32>
  %5 = train.broadcast %k_scale to [1, 2, 3] : (tensor<1x1x1xf32>) -> tensor<?x1x1x1xf32>
  %6 = train.mul %k, %5 : tensor<?x1x1x1xf32>
  %v = train.read @v : tensor<?x1x1x1xf32>
  %v_scale = train.read @v_scale : tensor<1x1x1xf32>
  %7 = train.broadcast %v_scale to [1, 2, 3] : (tensor<1x1x1xf32>) -> tensor<?x1x1x1xf32>
  %8 = train.mul %v, %7 : tensor<?x1x1x1xf32>
  %9, %unused15 = train.attention %4, %6, %8 scale 0.5 causal
      : (tensor<?x1x1x1xf32>, tensor<?x1x1x1xf32>, tensor<?x1x1x1xf32>)
      -> (tensor<?x1x1x1xf32>, tensor<?x1x1xf32>)
  %10 = train.sin %9 : tensor<?x1x1x1xf32>
  %11 = train.mean %10 over [0, 1, 2, 3] : (tensor<?x1x1x1xf32>) -> tensor<f32>
  return %11 : tensor<f32>
}

// -----

// Slices of one fused projection, with rotary positions and a single key/value head.
train.input @x : tensor<?x7x5xf32>
train.state parameter @w : tensor<24x5xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @out : tensor<5x12xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x7x5xf32>
  %w = train.read @w : tensor<24x5xf32>
  %0 = train.linear %x, %w : (tensor<?x7x5xf32>, tensor<24x5xf32>) -> tensor<?x7x24xf32>
  %1 = train.reshape %0 : (tensor<?x7x24xf32>) -> tensor<?x7x4x6xf32>
  %2 = train.slice %1 axis 2 from 0 to 2 : (tensor<?x7x4x6xf32>) -> tensor<?x7x2x6xf32>
  %3 = train.rotary %2 base 10000.0 : tensor<?x7x2x6xf32>
  %4 = train.slice %1 axis 2 from 2 to 3 : (tensor<?x7x4x6xf32>) -> tensor<?x7x1x6xf32>
  %5 = train.rotary %4 base 10.0 inverse : tensor<?x7x1x6xf32>
  %6 = train.slice %1 axis 2 from 3 to 4 : (tensor<?x7x4x6xf32>) -> tensor<?x7x1x6xf32>
  %7, %unused9 = train.attention %3, %5, %6 scale 0.4 causal dropout 0.5
      : (tensor<?x7x2x6xf32>, tensor<?x7x1x6xf32>, tensor<?x7x1x6xf32>)
      -> (tensor<?x7x2x6xf32>, tensor<?x2x7xf32>)
  %8 = train.reshape %7 : (tensor<?x7x2x6xf32>) -> tensor<?x7x12xf32>
  %out = train.read @out : tensor<5x12xf32>
  %9 = train.linear %8, %out : (tensor<?x7x12xf32>, tensor<5x12xf32>) -> tensor<?x7x5xf32>
  %10 = train.add %x, %9 : tensor<?x7x5xf32>
  %11 = train.sin %10 : tensor<?x7x5xf32>
  %12 = train.mean %11 over [0, 1, 2] : (tensor<?x7x5xf32>) -> tensor<f32>
  return %12 : tensor<f32>
}

// -----

// One tensor in all three roles with a strided last axis, and keys that the rows share.
train.input @x : tensor<?x4x2x5xf32>
train.state parameter @x_scale : tensor<4x2x5xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @memory : tensor<3x4xf32> = #train.uniform<-0.7, 0.7>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x4x2x5xf32>
  %x_scale = train.read @x_scale : tensor<4x2x5xf32>
  %0 = train.broadcast %x_scale to [1, 2, 3] : (tensor<4x2x5xf32>) -> tensor<?x4x2x5xf32>
  %1 = train.mul %x, %0 : tensor<?x4x2x5xf32>
  %2 = train.transpose %1 [0, 3, 2, 1] : (tensor<?x4x2x5xf32>) -> tensor<?x5x2x4xf32>
  %3, %unused5 = train.attention %2, %2, %2 scale 1.0
      : (tensor<?x5x2x4xf32>, tensor<?x5x2x4xf32>, tensor<?x5x2x4xf32>)
      -> (tensor<?x5x2x4xf32>, tensor<?x2x5xf32>)
  %memory = train.read @memory : tensor<3x4xf32>
  %4 = train.broadcast %memory to [1, 3] : (tensor<3x4xf32>) -> tensor<?x3x2x4xf32>
  %5, %unused8 = train.attention %3, %4, %4 scale 1.0
      : (tensor<?x5x2x4xf32>, tensor<?x3x2x4xf32>, tensor<?x3x2x4xf32>)
      -> (tensor<?x5x2x4xf32>, tensor<?x2x5xf32>)
  %6 = train.sin %5 : tensor<?x5x2x4xf32>
  %7 = train.mean %6 over [0, 1, 2, 3] : (tensor<?x5x2x4xf32>) -> tensor<f32>
  return %7 : tensor<f32>
}

// -----

// A padding mask under a causal one, so that some queries see nothing.
train.input @x : tensor<?x5x2x4xf32>
train.input @kept : tensor<?x5xf32>
train.state parameter @scale : tensor<5x2x4xf32> = #train.uniform<-1.5, 1.5>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x5x2x4xf32>
  %scale = train.read @scale : tensor<5x2x4xf32>
  %0 = train.broadcast %scale to [1, 2, 3] : (tensor<5x2x4xf32>) -> tensor<?x5x2x4xf32>
  %1 = train.mul %x, %0 : tensor<?x5x2x4xf32>
  %2 = train.rotary %1 frequencies [0.7, 0.05] : tensor<?x5x2x4xf32>
  %kept = train.read @kept : tensor<?x5xf32>
  %3 = train.relu %kept : tensor<?x5xf32>
  %4 = train.log %3 : tensor<?x5xf32>
  %mask = train.reshape %4 : (tensor<?x5xf32>) -> tensor<?x1x1x5xf32>
  %5, %unused = train.attention %2, %1, %1 mask %mask scale 0.5 causal dropout 0.25
      : (tensor<?x5x2x4xf32>, tensor<?x5x2x4xf32>, tensor<?x5x2x4xf32>, tensor<?x1x1x5xf32>)
      -> (tensor<?x5x2x4xf32>, tensor<?x2x5xf32>)
  %6 = train.sin %5 : tensor<?x5x2x4xf32>
  %7 = train.mean %6 over [0, 1, 2, 3] : (tensor<?x5x2x4xf32>) -> tensor<f32>
  return %7 : tensor<f32>
}

// -----

// Masks that are views: one repeats for the rows and the queries, and one has strided keys.
train.input @x : tensor<?x3x2x4xf32>
train.state parameter @memory : tensor<5x4xf32> = #train.uniform<-0.7, 0.7>
train.state frozen @by_head : tensor<2x5xf32> = #train.uniform<-2.0, 2.0>
train.input @by_query : tensor<?x1x5x3xf32>

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x3x2x4xf32>
  %memory = train.read @memory : tensor<5x4xf32>
  %0 = train.broadcast %memory to [1, 3] : (tensor<5x4xf32>) -> tensor<?x5x1x4xf32>
  %by_head = train.read @by_head : tensor<2x5xf32>
  %1 = train.broadcast %by_head to [1, 3] : (tensor<2x5xf32>) -> tensor<?x2x3x5xf32>
  %2, %unused = train.attention %x, %0, %0 mask %1 scale 1.0
      : (tensor<?x3x2x4xf32>, tensor<?x5x1x4xf32>, tensor<?x5x1x4xf32>, tensor<?x2x3x5xf32>)
      -> (tensor<?x3x2x4xf32>, tensor<?x2x3xf32>)
  %by_query = train.read @by_query : tensor<?x1x5x3xf32>
  %3 = train.transpose %by_query [0, 1, 3, 2] : (tensor<?x1x5x3xf32>) -> tensor<?x1x3x5xf32>
  %4, %unused2 = train.attention %2, %0, %0 mask %3 scale 1.0
      : (tensor<?x3x2x4xf32>, tensor<?x5x1x4xf32>, tensor<?x5x1x4xf32>, tensor<?x1x3x5xf32>)
      -> (tensor<?x3x2x4xf32>, tensor<?x2x3xf32>)
  %5 = train.sin %4 : tensor<?x3x2x4xf32>
  %6 = train.mean %5 over [0, 1, 2, 3] : (tensor<?x3x2x4xf32>) -> tensor<f32>
  return %6 : tensor<f32>
}
