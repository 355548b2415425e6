// The layers that decompose into views and reductions, on lines that end within a vector.
train.input @x : tensor<?x3x20xf32>
train.state parameter @w : tensor<20x20xf32> = #train.normal<0.3>
train.state parameter @gain : tensor<20xf32> = 1.0
train.state parameter @shift : tensor<20xf32> = 0.1

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x3x20xf32>
  %w = train.read @w : tensor<20x20xf32>
  %gain = train.read @gain : tensor<20xf32>
  %shift = train.read @shift : tensor<20xf32>
  %0 = train.linear %x, %w : (tensor<?x3x20xf32>, tensor<20x20xf32>) -> tensor<?x3x20xf32>
  %shifts = train.broadcast %shift to [2] : (tensor<20xf32>) -> tensor<?x3x20xf32>
  %1 = train.add %0, %shifts : tensor<?x3x20xf32>
  %2 = train.gelu %1 : tensor<?x3x20xf32>
  %3 = train.rms_norm %2, %gain epsilon 1.0e-5 {train.name = "normed", train.scope = "block"}
      : (tensor<?x3x20xf32>, tensor<20xf32>) -> tensor<?x3x20xf32>
  %4 = train.reshape %3 : (tensor<?x3x20xf32>) -> tensor<?x3x2x10xf32>
  %5 = train.rotary %4 base 100.0 : tensor<?x3x2x10xf32>
  %6 = train.transpose %5 [0, 3, 2, 1] : (tensor<?x3x2x10xf32>) -> tensor<?x10x2x3xf32>
  %7 = train.sin %6 : tensor<?x10x2x3xf32>
  %loss = train.mean %7 over [0, 1, 2, 3] : (tensor<?x10x2x3xf32>) -> tensor<f32>
  return %loss : tensor<f32>
}
