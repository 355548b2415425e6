// 4 -> 8 on stage 0, and 8 -> 5 on stage 1.
module attributes {train.version = 1} {
  train.input @x : tensor<?x4xf32>
  train.state parameter @fc_0.w_0 : tensor<4x8xf32> = #train.uniform<-0.7, 0.7>
  train.state parameter @fc_1.w_0 : tensor<8x5xf32> = #train.uniform<-0.7, 0.7>

  func.func @model() -> tensor<f32> {
    %x = train.read @x : tensor<?x4xf32>
    %w0 = train.read @fc_0.w_0 : tensor<4x8xf32>
    %w1 = train.read @fc_1.w_0 : tensor<8x5xf32>
    %h = train.matmul "bi,io->bo" %x, %w0 {train.stage = 0}
        : (tensor<?x4xf32>, tensor<4x8xf32>) -> tensor<?x8xf32>
    %y = train.matmul "bi,io->bo" %h, %w1 {train.stage = 1}
        : (tensor<?x8xf32>, tensor<8x5xf32>) -> tensor<?x5xf32>
    %loss = train.mean %y over [0, 1] : (tensor<?x5xf32>) -> tensor<f32>
    return %loss : tensor<f32>
  }
}
