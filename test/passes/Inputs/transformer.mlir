// One block with a fused query, key and value weight, dropout, a tied head and a token weight.
train.input @ids : tensor<?x6xi64>
train.input @labels : tensor<?x6xi64>
train.state parameter @table : tensor<11x8xf32> = #train.normal<0.5>
train.state parameter @gain : tensor<8xf32> = 1.0
train.state parameter @qkv : tensor<24x8xf32> = #train.normal<0.5>

func.func @model() -> (tensor<f32>, tensor<f32>) {
  %ids = train.read @ids : tensor<?x6xi64>
  %labels = train.read @labels : tensor<?x6xi64>
  %table = train.read @table : tensor<11x8xf32>
  %gain = train.read @gain : tensor<8xf32>
  %qkv = train.read @qkv : tensor<24x8xf32>
  %seen = train.slice %ids axis 1 from 0 to 5 : (tensor<?x6xi64>) -> tensor<?x5xi64>
  %next = train.slice %labels axis 1 from 1 to 6 : (tensor<?x6xi64>) -> tensor<?x5xi64>
  %0 = train.embedding %table, %seen : (tensor<11x8xf32>, tensor<?x5xi64>) -> tensor<?x5x8xf32>
  %1 = train.dropout %0 rate 0.25 {train.name = "embedded"}
      : (tensor<?x5x8xf32>) -> tensor<?x5x8xf32>
  %2 = train.layer_norm %1, %gain epsilon 1.0e-5
      : (tensor<?x5x8xf32>, tensor<8xf32>) -> tensor<?x5x8xf32>
  %3 = train.linear %2, %qkv : (tensor<?x5x8xf32>, tensor<24x8xf32>) -> tensor<?x5x24xf32>
  %4 = train.reshape %3 : (tensor<?x5x24xf32>) -> tensor<?x5x6x4xf32>
  %q = train.slice %4 axis 2 from 0 to 2 : (tensor<?x5x6x4xf32>) -> tensor<?x5x2x4xf32>
  %k = train.slice %4 axis 2 from 2 to 4 : (tensor<?x5x6x4xf32>) -> tensor<?x5x2x4xf32>
  %v = train.slice %4 axis 2 from 4 to 6 : (tensor<?x5x6x4xf32>) -> tensor<?x5x2x4xf32>
  %5, %unused = train.attention %q, %k, %v scale 0.5 causal dropout 0.25
      : (tensor<?x5x2x4xf32>, tensor<?x5x2x4xf32>, tensor<?x5x2x4xf32>)
      -> (tensor<?x5x2x4xf32>, tensor<?x2x5xf32>)
  %6 = train.reshape %5 : (tensor<?x5x2x4xf32>) -> tensor<?x5x8xf32>
  %7 = train.add %1, %6 {train.name = "block"} : tensor<?x5x8xf32>
  %8 = train.linear %7, %table : (tensor<?x5x8xf32>, tensor<11x8xf32>) -> tensor<?x5x11xf32>
  %loss = train.cross_entropy %8, %next : (tensor<?x5x11xf32>, tensor<?x5xi64>) -> tensor<f32>

  %ignored = train.constant dense<-100> : tensor<i64>
  %9 = train.broadcast %ignored to [] : (tensor<i64>) -> tensor<?x5xi64>
  %10 = train.compare ne %next, %9 : (tensor<?x5xi64>, tensor<?x5xi64>) -> tensor<?x5xi1>
  %11 = train.cast %10 : (tensor<?x5xi1>) -> tensor<?x5xf32>
  %tokens = train.reduce sum %11 over [0, 1] : (tensor<?x5xf32>) -> tensor<f32>
  return %loss, %tokens : tensor<f32>, tensor<f32>
}
