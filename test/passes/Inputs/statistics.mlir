// Two layers with a batch norm each. Both move @shared, so a pipeline has it on two stages.
train.input @x : tensor<?x3x4xf32>
train.state parameter @w0 : tensor<5x4xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @w1 : tensor<5x5xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @scale0 : tensor<5xf32> = #train.uniform<0.5, 1.5>
train.state parameter @scale1 : tensor<5xf32> = #train.uniform<0.5, 1.5>
train.state parameter @shift0 : tensor<5xf32> = #train.uniform<-0.7, 0.7>
train.state parameter @shift1 : tensor<5xf32> = #train.uniform<-0.7, 0.7>
train.state statistic @mean : tensor<5xf32> = 0.0
train.state statistic @variance : tensor<5xf32> = 1.0
train.state statistic @shared : tensor<5xf32> = 0.5
train.state statistic @count : tensor<f32> = 0.0

func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x3x4xf32>
  %w0 = train.read @w0 : tensor<5x4xf32>
  %scale0 = train.read @scale0 : tensor<5xf32>
  %shift0 = train.read @shift0 : tensor<5xf32>
  %mean = train.read @mean : tensor<5xf32>
  %variance = train.read @variance : tensor<5xf32>
  %0 = train.linear %x, %w0 {train.scope = "layers.0"}
      : (tensor<?x3x4xf32>, tensor<5x4xf32>) -> tensor<?x3x5xf32>
  %1, %mean0, %variance0 = train.batch_norm %0, %scale0, %shift0 running %mean, %variance
      epsilon 0.1 {train.scope = "layers.0"}
      : (tensor<?x3x5xf32>, tensor<5xf32>, tensor<5xf32>, tensor<5xf32>, tensor<5xf32>)
      -> (tensor<?x3x5xf32>, tensor<5xf32>, tensor<5xf32>)
  train.track @mean decay 0.5 plus %mean0 : tensor<5xf32>
  train.track @variance decay 0.5 plus %variance0 : tensor<5xf32>
  train.track @shared decay 0.9 plus %mean0 : tensor<5xf32>
  %one = train.constant dense<1.0> : tensor<f32>
  train.track @count decay 1.0 plus %one : tensor<f32>
  %2 = train.tanh %1 {train.scope = "layers.0"} : tensor<?x3x5xf32>

  %w1 = train.read @w1 : tensor<5x5xf32>
  %scale1 = train.read @scale1 : tensor<5xf32>
  %shift1 = train.read @shift1 : tensor<5xf32>
  %3 = train.linear %2, %w1 {train.scope = "layers.1"}
      : (tensor<?x3x5xf32>, tensor<5x5xf32>) -> tensor<?x3x5xf32>
  %4, %mean1, %variance1 = train.batch_norm %3, %scale1, %shift1 epsilon 0.1
      {train.scope = "layers.1"} : (tensor<?x3x5xf32>, tensor<5xf32>, tensor<5xf32>)
      -> (tensor<?x3x5xf32>, tensor<5xf32>, tensor<5xf32>)
  train.track @shared decay 0.7 plus %variance1 : tensor<5xf32>
  %5 = train.sin %4 {train.scope = "layers.1"} : tensor<?x3x5xf32>
  %loss = train.mean %5 over [0, 1, 2] : (tensor<?x3x5xf32>) -> tensor<f32>
  return %loss : tensor<f32>
}
