// Tells three interleaved spirals apart: sine features, then one gated residual layer.
module attributes {train.version = 1} {
  train.input @points : tensor<?x2xf32>
  train.input @classes : tensor<?xi64>

  train.state frozen @frequencies : tensor<64x2xf32> = #train.normal<4.0>
  train.state frozen @phases : tensor<64xf32> = #train.uniform<-3.14, 3.14>
  train.state parameter @gate : tensor<64x64xf32> = #train.normal<0.1>
  train.state parameter @head.weight : tensor<3x64xf32> = #train.normal<0.1>
  train.state parameter @head.bias : tensor<3xf32> = 0.0

  func.func @model() -> tensor<f32> {
    %points = train.read @points : tensor<?x2xf32>
    %classes = train.read @classes : tensor<?xi64>
    %frequencies = train.read @frequencies : tensor<64x2xf32>
    %phases = train.read @phases : tensor<64xf32>
    %gate = train.read @gate : tensor<64x64xf32>
    %weight = train.read @head.weight : tensor<3x64xf32>
    %bias = train.read @head.bias : tensor<3xf32>

    %angles = train.linear %points, %frequencies, %phases
        : (tensor<?x2xf32>, tensor<64x2xf32>, tensor<64xf32>) -> tensor<?x64xf32>
    %features = train.sin %angles : tensor<?x64xf32>

    %mixed = train.linear %features, %gate
        : (tensor<?x64xf32>, tensor<64x64xf32>) -> tensor<?x64xf32>
    %gated = train.silu %mixed : tensor<?x64xf32>
    %hidden = train.add %features, %gated {train.name = "hidden"} : tensor<?x64xf32>

    %logits = train.linear %hidden, %weight, %bias
        : (tensor<?x64xf32>, tensor<3x64xf32>, tensor<3xf32>) -> tensor<?x3xf32>
    %loss = train.cross_entropy %logits, %classes
        : (tensor<?x3xf32>, tensor<?xi64>) -> tensor<f32>
    return %loss : tensor<f32>
  }
}
