// Residual layers with dropout, and a skip connection from the first to the last.
!narrow = tensor<?x4xf32>
!wide = tensor<?x16xf32>

train.input @x : !narrow
train.state parameter @up : tensor<16x4xf32> = #train.normal<0.5>
train.state parameter @down : tensor<4x16xf32> = #train.normal<0.2>

func.func @model() -> tensor<f32> {
  %x = train.read @x : !narrow
  %up = train.read @up : tensor<16x4xf32>
  %down = train.read @down : tensor<4x16xf32>

  %wide0 = train.linear %x, %up {train.scope = "layers.0"} : (!narrow, tensor<16x4xf32>) -> !wide
  %gelu0 = train.gelu %wide0 {train.scope = "layers.0"} : !wide
  %thin0 = train.dropout %gelu0 rate 0.5 {train.scope = "layers.0"} : (!wide) -> !wide
  %branch0 = train.linear %thin0, %down {train.scope = "layers.0"}
      : (!wide, tensor<4x16xf32>) -> !narrow
  %out0 = train.add %x, %branch0 {train.scope = "layers.0", train.name = "layers.0"} : !narrow

  %wide1 = train.linear %out0, %up {train.scope = "layers.1"} : (!narrow, tensor<16x4xf32>) -> !wide
  %gelu1 = train.gelu %wide1 {train.scope = "layers.1"} : !wide
  %thin1 = train.dropout %gelu1 rate 0.5 {train.scope = "layers.1"} : (!wide) -> !wide
  %branch1 = train.linear %thin1, %down {train.scope = "layers.1"}
      : (!wide, tensor<4x16xf32>) -> !narrow
  %out1 = train.add %out0, %branch1 {train.scope = "layers.1", train.name = "layers.1"} : !narrow

  %wide2 = train.linear %out1, %up {train.scope = "layers.2"} : (!narrow, tensor<16x4xf32>) -> !wide
  %gelu2 = train.gelu %wide2 {train.scope = "layers.2"} : !wide
  %thin2 = train.dropout %gelu2 rate 0.5 {train.scope = "layers.2"} : (!wide) -> !wide
  %branch2 = train.linear %thin2, %down {train.scope = "layers.2"}
      : (!wide, tensor<4x16xf32>) -> !narrow
  %out2 = train.add %out1, %branch2 {train.scope = "layers.2", train.name = "layers.2"} : !narrow

  %wide3 = train.linear %out2, %up {train.scope = "layers.3"} : (!narrow, tensor<16x4xf32>) -> !wide
  %gelu3 = train.gelu %wide3 {train.scope = "layers.3"} : !wide
  %thin3 = train.dropout %gelu3 rate 0.5 {train.scope = "layers.3"} : (!wide) -> !wide
  %branch3 = train.linear %thin3, %down {train.scope = "layers.3"}
      : (!wide, tensor<4x16xf32>) -> !narrow
  %out3 = train.add %branch0, %branch3 {train.scope = "layers.3", train.name = "layers.3"} : !narrow

  %sine = train.sin %out3 : !narrow
  %square = train.mul %sine, %sine : !narrow
  %loss = train.mean %square over [0, 1] : (!narrow) -> tensor<f32>
  return %loss : tensor<f32>
}
