// Takes tokens, but has one label for each row.
train.input @input_ids : tensor<?x3xi64>
train.input @labels : tensor<?xi64>
train.state parameter @table : tensor<5x2xf32> = #train.normal<1.0>

func.func @model() -> tensor<f32> {
  %ids = train.read @input_ids : tensor<?x3xi64>
  %labels = train.read @labels : tensor<?xi64>
  %table = train.read @table : tensor<5x2xf32>
  %votes = train.embedding %table, %ids : (tensor<5x2xf32>, tensor<?x3xi64>) -> tensor<?x3x2xf32>
  %logits = train.mean %votes over [1] : (tensor<?x3x2xf32>) -> tensor<?x2xf32>
  %loss = train.cross_entropy %logits, %labels : (tensor<?x2xf32>, tensor<?xi64>) -> tensor<f32>
  return %loss : tensor<f32>
}
