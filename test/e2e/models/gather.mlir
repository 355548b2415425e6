// The net of examples/gather.
train.input @ids : tensor<?x3xi64>
train.state parameter @embedding.weight split 0 : tensor<24x32xf32> = #train.uniform<-0.3, 0.3>
train.state parameter @first.weight split 0 : tensor<32x32xf32> = #train.uniform<-0.3, 0.3>
train.state parameter @first.bias : tensor<32xf32> = #train.uniform<-0.3, 0.3>
train.state parameter @second.weight split 1 : tensor<32x32xf32> = #train.uniform<-0.3, 0.3>
train.state parameter @head.weight split 0 : tensor<24x32xf32> = #train.uniform<-0.3, 0.3>

func.func @model() -> tensor<f32> {
  %ids = train.read @ids : tensor<?x3xi64>
  %table = train.read @embedding.weight : tensor<24x32xf32>
  %w1 = train.read @first.weight : tensor<32x32xf32>
  %b1 = train.read @first.bias : tensor<32xf32>
  %w2 = train.read @second.weight : tensor<32x32xf32>
  %head = train.read @head.weight : tensor<24x32xf32>

  %0 = train.embedding %table, %ids : (tensor<24x32xf32>, tensor<?x3xi64>) -> tensor<?x3x32xf32>
  %1 = train.linear %0, %w1, %b1
      : (tensor<?x3x32xf32>, tensor<32x32xf32>, tensor<32xf32>) -> tensor<?x3x32xf32>
  %2 = train.linear %1, %w2 : (tensor<?x3x32xf32>, tensor<32x32xf32>) -> tensor<?x3x32xf32>
  %3 = train.linear %2, %head : (tensor<?x3x32xf32>, tensor<24x32xf32>) -> tensor<?x3x24xf32>
  %loss = train.cross_entropy %3, %ids : (tensor<?x3x24xf32>, tensor<?x3xi64>) -> tensor<f32>
  return %loss : tensor<f32>
}
