// RUN: dtc-opt %s --dtc-check-meaning='pipeline=dtc-place-casts tolerance=0' | FileCheck %s

module attributes {dist.mesh = {tensor = 2}, train.batch_size = 1} {
  train.state parameter @w {cuts = [#train.cut<axis = "tensor", dimension = 0, groups = 1, size = 8>]}
      : tensor<4xf32> = #train.loaded
  train.state optimizer @low : tensor<8xbf16> = 0.0

  // Rounding first halves what travels.
  // CHECK: dist.all_gather {{.*}} : (tensor<4xbf16>) -> tensor<8xbf16>
  func.func @step() {
    %w = train.read @w : tensor<4xf32>
    %whole = dist.all_gather "tensor" %w along [0] groups [1] : (tensor<4xf32>) -> tensor<8xf32>
    %low = train.cast %whole : (tensor<8xf32>) -> tensor<8xbf16>
    train.commit {
      @low = %low : tensor<8xbf16>
    }
    return
  }
}
