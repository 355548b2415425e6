// Two layers that hide padding with the lowest number, as Transformers does. The second also attends
// with a frozen bias for each head.
!hidden = tensor<?x5x8xf32>
!heads = tensor<?x5x2x4xf32>

train.input @x : !hidden
train.input @kept : tensor<?x5xf32>
train.state frozen @visible : tensor<5xf32> = 1.0
train.state frozen @bias : tensor<1x2x5x5xf32> = #train.uniform<-2.0, 2.0>
train.state parameter @first : tensor<8x8xf32> = #train.normal<0.5>
train.state parameter @between : tensor<8x8xf32> = #train.normal<0.5>
train.state parameter @second : tensor<8x8xf32> = #train.normal<0.5>

func.func @model() -> tensor<f32> {
  %kept = train.read @kept : tensor<?x5xf32>
  %visible = train.read @visible : tensor<5xf32>
  %zero = train.constant dense<0.0> : tensor<f32>
  %one = train.constant dense<1.0> : tensor<f32>
  %lowest = train.constant dense<0xFF7FFFFF> : tensor<f32>
  %zeros = train.broadcast %zero to [] : (tensor<f32>) -> tensor<?x5xf32>
  %ones = train.broadcast %one to [] : (tensor<f32>) -> tensor<?x5xf32>
  %lows = train.broadcast %lowest to [] : (tensor<f32>) -> tensor<?x5xf32>
  %visibles = train.broadcast %visible to [1] : (tensor<5xf32>) -> tensor<?x5xf32>
  %is_kept = train.compare gt %kept, %zeros : (tensor<?x5xf32>, tensor<?x5xf32>) -> tensor<?x5xi1>
  %seen = train.select %is_kept, %visibles, %zeros
      : (tensor<?x5xi1>, tensor<?x5xf32>, tensor<?x5xf32>) -> tensor<?x5xf32>
  %unseen = train.sub %ones, %seen : tensor<?x5xf32>
  %terms = train.mul %unseen, %lows : tensor<?x5xf32>
  %padding = train.broadcast %terms to [0, 3] : (tensor<?x5xf32>) -> tensor<?x1x5x5xf32>

  %x = train.read @x : !hidden
  %first = train.read @first : tensor<8x8xf32>
  %0 = train.linear %x, %first {train.scope = "layers.0"} : (!hidden, tensor<8x8xf32>) -> !hidden
  %1 = train.reshape %0 {train.scope = "layers.0"} : (!hidden) -> !heads
  %2:2 = train.attention %1, %1, %1 mask %padding scale 0.5 dropout 0.25 {train.scope = "layers.0"}
      : (!heads, !heads, !heads, tensor<?x1x5x5xf32>) -> (!heads, tensor<?x2x5xf32>)
  %3 = train.reshape %2#0 {train.scope = "layers.0"} : (!heads) -> !hidden
  %between = train.read @between : tensor<8x8xf32>
  %4 = train.linear %3, %between {train.scope = "layers.0"} : (!hidden, tensor<8x8xf32>) -> !hidden

  %second = train.read @second : tensor<8x8xf32>
  %bias = train.read @bias : tensor<1x2x5x5xf32>
  %5 = train.linear %4, %second {train.scope = "layers.1"} : (!hidden, tensor<8x8xf32>) -> !hidden
  %6 = train.reshape %5 {train.scope = "layers.1"} : (!hidden) -> !heads
  %7:2 = train.attention %6, %6, %6 mask %bias scale 0.5 causal {train.scope = "layers.1"}
      : (!heads, !heads, !heads, tensor<1x2x5x5xf32>) -> (!heads, tensor<?x2x5xf32>)
  %8:2 = train.attention %7#0, %6, %6 mask %padding scale 0.5 {train.scope = "layers.1"}
      : (!heads, !heads, !heads, tensor<?x1x5x5xf32>) -> (!heads, tensor<?x2x5xf32>)
  %9 = train.sin %8#0 : !heads
  %loss = train.mean %9 over [0, 1, 2, 3] : (!heads) -> tensor<f32>
  return %loss : tensor<f32>
}
