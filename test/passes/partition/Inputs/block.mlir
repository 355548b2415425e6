// A GPT of one layer, with Megatron's splits where they cannot be inferred. Two ranks divide neither
// its vocabulary nor its positions.
!hidden = tensor<?x5x8xf32>
!heads = tensor<?x5x2x4xf32>
train.input @ids : tensor<?x5xi64>
train.input @labels : tensor<?x5xi64>
train.state parameter @table split 0 : tensor<11x8xf32> = #train.normal<0.5>
train.state parameter @gain : tensor<8xf32> = 1.0
train.state parameter @qkv split 0 groups 3 : tensor<24x8xf32> = #train.normal<0.5>
train.state parameter @qkv_bias : tensor<24xf32> = #train.normal<0.1>
train.state parameter @out : tensor<8x8xf32> = #train.normal<0.5>
train.state parameter @up split 0 : tensor<12x8xf32> = #train.normal<0.5>
train.state parameter @down : tensor<8x12xf32> = #train.normal<0.5>
train.state parameter @down_bias : tensor<8xf32> = #train.normal<0.1>

func.func @model() -> tensor<f32> {
  %ids = train.read @ids : tensor<?x5xi64>
  %labels = train.read @labels : tensor<?x5xi64>
  %table = train.read @table : tensor<11x8xf32>
  %gain = train.read @gain : tensor<8xf32>
  %qkv = train.read @qkv : tensor<24x8xf32>
  %qkv_bias = train.read @qkv_bias : tensor<24xf32>
  %out = train.read @out : tensor<8x8xf32>
  %up = train.read @up : tensor<12x8xf32>
  %down = train.read @down : tensor<8x12xf32>
  %down_bias = train.read @down_bias : tensor<8xf32>

  %embedded = train.embedding %table, %ids : (tensor<11x8xf32>, tensor<?x5xi64>) -> !hidden
  %x = train.dropout %embedded rate 0.25 : (!hidden) -> !hidden

  %0 = train.layer_norm %x, %gain epsilon 1.0e-5 : (!hidden, tensor<8xf32>) -> !hidden
  %1 = train.linear %0, %qkv, %qkv_bias
      : (!hidden, tensor<24x8xf32>, tensor<24xf32>) -> tensor<?x5x24xf32>
  %2 = train.reshape %1 : (tensor<?x5x24xf32>) -> tensor<?x5x6x4xf32>
  %q = train.slice %2 axis 2 from 0 to 2 : (tensor<?x5x6x4xf32>) -> !heads
  %k = train.slice %2 axis 2 from 2 to 4 : (tensor<?x5x6x4xf32>) -> !heads
  %v = train.slice %2 axis 2 from 4 to 6 : (tensor<?x5x6x4xf32>) -> !heads
  %3, %unused = train.attention %q, %k, %v scale 0.5 causal dropout 0.25
      : (!heads, !heads, !heads) -> (!heads, tensor<?x2x5xf32>)
  %4 = train.reshape %3 : (!heads) -> !hidden
  %5 = train.linear %4, %out : (!hidden, tensor<8x8xf32>) -> !hidden
  %attended = train.add %x, %5 {train.name = "attended"} : !hidden

  %6 = train.rms_norm %attended, %gain epsilon 1.0e-5 : (!hidden, tensor<8xf32>) -> !hidden
  %7 = train.linear %6, %up : (!hidden, tensor<12x8xf32>) -> tensor<?x5x12xf32>
  %8 = train.gelu %7 : tensor<?x5x12xf32>
  %9 = train.linear %8, %down, %down_bias
      : (tensor<?x5x12xf32>, tensor<8x12xf32>, tensor<8xf32>) -> !hidden
  %y = train.add %attended, %9 : !hidden

  %logits = train.linear %y, %table : (!hidden, tensor<11x8xf32>) -> tensor<?x5x11xf32>
  %loss = train.cross_entropy %logits, %labels
      : (tensor<?x5x11xf32>, tensor<?x5xi64>) -> tensor<f32>
  return %loss : tensor<f32>
}
