// Three 64-wide tanh layers on each of two stages, and a 2-way head on the last.
module attributes {train.version = 1} {
  train.input @x : tensor<?x32xf32>
  train.input @y : tensor<?xi64>

  train.state parameter @fc_0.w_0 : tensor<32x64xf32> = #train.uniform<-0.22, 0.22>
  train.state parameter @fc_0.b_0 : tensor<64xf32> = 0.0
  train.state parameter @fc_1.w_0 : tensor<64x64xf32> = #train.uniform<-0.22, 0.22>
  train.state parameter @fc_1.b_0 : tensor<64xf32> = 0.0
  train.state parameter @fc_2.w_0 : tensor<64x64xf32> = #train.uniform<-0.22, 0.22>
  train.state parameter @fc_2.b_0 : tensor<64xf32> = 0.0
  train.state parameter @fc_3.w_0 : tensor<64x64xf32> = #train.uniform<-0.22, 0.22>
  train.state parameter @fc_3.b_0 : tensor<64xf32> = 0.0
  train.state parameter @fc_4.w_0 : tensor<64x64xf32> = #train.uniform<-0.22, 0.22>
  train.state parameter @fc_4.b_0 : tensor<64xf32> = 0.0
  train.state parameter @fc_5.w_0 : tensor<64x64xf32> = #train.uniform<-0.22, 0.22>
  train.state parameter @fc_5.b_0 : tensor<64xf32> = 0.0
  train.state parameter @fc_6.w_0 : tensor<64x2xf32> = #train.uniform<-0.22, 0.22>
  train.state parameter @fc_6.b_0 : tensor<2xf32> = 0.0

  func.func @model() -> tensor<f32> {
    %x = train.read @x : tensor<?x32xf32>
    %y = train.read @y : tensor<?xi64>

    %w0 = train.read @fc_0.w_0 : tensor<32x64xf32>
    %b0 = train.read @fc_0.b_0 : tensor<64xf32>
    %z0 = train.linear %x, %w0, %b0 in_out {train.stage = 0}
        : (tensor<?x32xf32>, tensor<32x64xf32>, tensor<64xf32>) -> tensor<?x64xf32>
    %h0 = train.tanh %z0 {train.name = "fc_0.tmp_2"} : tensor<?x64xf32>

    %w1 = train.read @fc_1.w_0 : tensor<64x64xf32>
    %b1 = train.read @fc_1.b_0 : tensor<64xf32>
    %z1 = train.linear %h0, %w1, %b1 in_out {train.stage = 0}
        : (tensor<?x64xf32>, tensor<64x64xf32>, tensor<64xf32>) -> tensor<?x64xf32>
    %h1 = train.tanh %z1 {train.name = "fc_1.tmp_2"} : tensor<?x64xf32>

    %w2 = train.read @fc_2.w_0 : tensor<64x64xf32>
    %b2 = train.read @fc_2.b_0 : tensor<64xf32>
    %z2 = train.linear %h1, %w2, %b2 in_out {train.stage = 0}
        : (tensor<?x64xf32>, tensor<64x64xf32>, tensor<64xf32>) -> tensor<?x64xf32>
    %h2 = train.tanh %z2 {train.name = "fc_2.tmp_2"} : tensor<?x64xf32>

    %w3 = train.read @fc_3.w_0 : tensor<64x64xf32>
    %b3 = train.read @fc_3.b_0 : tensor<64xf32>
    %z3 = train.linear %h2, %w3, %b3 in_out {train.stage = 1}
        : (tensor<?x64xf32>, tensor<64x64xf32>, tensor<64xf32>) -> tensor<?x64xf32>
    %h3 = train.tanh %z3 {train.name = "fc_3.tmp_2"} : tensor<?x64xf32>

    %w4 = train.read @fc_4.w_0 : tensor<64x64xf32>
    %b4 = train.read @fc_4.b_0 : tensor<64xf32>
    %z4 = train.linear %h3, %w4, %b4 in_out {train.stage = 1}
        : (tensor<?x64xf32>, tensor<64x64xf32>, tensor<64xf32>) -> tensor<?x64xf32>
    %h4 = train.tanh %z4 {train.name = "fc_4.tmp_2"} : tensor<?x64xf32>

    %w5 = train.read @fc_5.w_0 : tensor<64x64xf32>
    %b5 = train.read @fc_5.b_0 : tensor<64xf32>
    %z5 = train.linear %h4, %w5, %b5 in_out {train.stage = 1}
        : (tensor<?x64xf32>, tensor<64x64xf32>, tensor<64xf32>) -> tensor<?x64xf32>
    %h5 = train.tanh %z5 {train.name = "fc_5.tmp_2"} : tensor<?x64xf32>

    %w6 = train.read @fc_6.w_0 : tensor<64x2xf32>
    %b6 = train.read @fc_6.b_0 : tensor<2xf32>
    %z6 = train.linear %h5, %w6, %b6 in_out {train.stage = 1}
        : (tensor<?x64xf32>, tensor<64x2xf32>, tensor<2xf32>) -> tensor<?x2xf32>
    %probabilities = train.softmax %z6 : tensor<?x2xf32>

    %right = train.gather %probabilities, %y : (tensor<?x2xf32>, tensor<?xi64>) -> tensor<?xf32>
    %logs = train.log %right : tensor<?xf32>
    %losses = train.neg %logs : tensor<?xf32>
    %loss = train.mean %losses over [0] : (tensor<?xf32>) -> tensor<f32>
    return %loss : tensor<f32>
  }
}
