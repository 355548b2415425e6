// 32 -> 64 tanh -> 256 tanh -> 2 softmax, with Paddle's names and its [in, out] weights.
module attributes {train.version = 1} {
  train.input @x : tensor<?x32xf32>
  train.input @y : tensor<?xi64>

  train.state parameter @fc_0.w_0 : tensor<32x64xf32> = #train.uniform<-0.25, 0.25>
  train.state parameter @fc_0.b_0 : tensor<64xf32> = 0.0
  train.state parameter @fc_1.w_0 : tensor<64x256xf32> = #train.uniform<-0.14, 0.14>
  train.state parameter @fc_1.b_0 : tensor<256xf32> = 0.0
  train.state parameter @fc_2.w_0 : tensor<256x2xf32> = #train.uniform<-0.15, 0.15>
  train.state parameter @fc_2.b_0 : tensor<2xf32> = 0.0

  func.func @model() -> tensor<f32> {
    %x = train.read @x : tensor<?x32xf32>
    %y = train.read @y : tensor<?xi64>
    %w0 = train.read @fc_0.w_0 : tensor<32x64xf32>
    %b0 = train.read @fc_0.b_0 : tensor<64xf32>
    %w1 = train.read @fc_1.w_0 : tensor<64x256xf32>
    %b1 = train.read @fc_1.b_0 : tensor<256xf32>
    %w2 = train.read @fc_2.w_0 : tensor<256x2xf32>
    %b2 = train.read @fc_2.b_0 : tensor<2xf32>

    %z0 = train.linear %x, %w0, %b0 in_out {train.scope = "fc_0"}
        : (tensor<?x32xf32>, tensor<32x64xf32>, tensor<64xf32>) -> tensor<?x64xf32>
    %h0 = train.tanh %z0 {train.name = "fc_0.tmp_2", train.scope = "fc_0"} : tensor<?x64xf32>
    %z1 = train.linear %h0, %w1, %b1 in_out {train.scope = "fc_1"}
        : (tensor<?x64xf32>, tensor<64x256xf32>, tensor<256xf32>) -> tensor<?x256xf32>
    %h1 = train.tanh %z1 {train.name = "fc_1.tmp_2", train.scope = "fc_1"} : tensor<?x256xf32>
    %z2 = train.linear %h1, %w2, %b2 in_out {train.scope = "fc_2"}
        : (tensor<?x256xf32>, tensor<256x2xf32>, tensor<2xf32>) -> tensor<?x2xf32>
    %probabilities = train.softmax %z2 : tensor<?x2xf32>

    %right = train.gather %probabilities, %y : (tensor<?x2xf32>, tensor<?xi64>) -> tensor<?xf32>
    %logs = train.log %right : tensor<?xf32>
    %losses = train.neg %logs : tensor<?xf32>
    %loss = train.mean %losses over [0] : (tensor<?xf32>) -> tensor<f32>
    return %loss : tensor<f32>
  }
}
