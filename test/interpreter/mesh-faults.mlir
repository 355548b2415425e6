// RUN: dtc-opt %s --split-input-file --dtc-interpret=states --verify-diagnostics -o /dev/null

// Starting both before waiting does not help: the receives lie behind the sends in the stream.
!one = memref<f32>
module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 attributes {train.batch_size = 1} {
    func.func @step() {
      %a = exec.alloc 4
      %b = exec.alloc 4
      %out = exec.view %a : !one
      %in = exec.view %b : !one
      // expected-error @below {{rank 0: deadlock: this waits for rank 1}}
      %0 = exec.exchange "pipeline" send (%out) to [1] slots [0] receive () from [] slots [] : (!one) -> ()
      %1 = exec.exchange "pipeline" send () to [] slots [] receive (%in) from [1] slots [0] : () -> !one
      exec.wait %1
      exec.wait %0
      return
    }
  }
  module @stage1 attributes {train.batch_size = 1} {
    func.func @step() {
      %a = exec.alloc 4
      %b = exec.alloc 4
      %out = exec.view %a : !one
      %in = exec.view %b : !one
      // expected-note @below {{rank 1 waits here for rank 0}}
      %0 = exec.exchange "pipeline" send (%out) to [0] slots [0] receive () from [] slots [] : (!one) -> ()
      %1 = exec.exchange "pipeline" send () to [] slots [] receive (%in) from [0] slots [0] : () -> !one
      exec.wait %1
      exec.wait %0
      return
    }
  }
}

// -----

module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 attributes {train.batch_size = 2, train.micro_batch_size = 1} {
    func.func @step() {
      %x = train.constant dense<1.0> : tensor<2xf32>
      // expected-error @below {{this is a transfer of f32[2] in slot 0, but rank 1 expects a transfer of f32[2] in slot 1}}
      dist.exchange "pipeline" send (%x) to [1] slots [0] receive from [] slots [] : (tensor<2xf32>) -> ()
      return
    }
  }
  module @stage1 attributes {train.batch_size = 2, train.micro_batch_size = 1} {
    func.func @step() {
      // expected-note @below {{rank 1 waits here}}
      %x = dist.exchange "pipeline" send () to [] slots [] receive from [0] slots [1] : () -> tensor<2xf32>
      return
    }
  }
}

// -----

module attributes {dist.mesh = {tensor = 2}, train.batch_size = 1} {
  func.func @step() {
    %a = exec.alloc 4
    %b = exec.alloc 8
    %piece = exec.view %a : memref<1xf32>
    %whole = exec.view %b : memref<2xf32>
    %0 = exec.collective all_gather "tensor" (%piece) into (%whole) along [0] groups [1]
        : (memref<1xf32>) -> memref<2xf32>
    // expected-error @below {{this writes memory that communication in flight reads}}
    exec.clear_if_empty [0] %piece : memref<1xf32>
    exec.wait %0
    return
  }
}

// -----

module attributes {dist.mesh = {tensor = 2}, train.batch_size = 1} {
  func.func @step() {
    %a = exec.alloc 8
    %piece = exec.view %a : memref<1xf32>
    %whole = exec.view %a : memref<2xf32>
    // expected-error @below {{an output overlaps another of the op's views}}
    %0 = exec.collective all_gather "tensor" (%piece) into (%whole) along [0] groups [1]
        : (memref<1xf32>) -> memref<2xf32>
    exec.wait %0
    return
  }
}

// -----

module attributes {dist.mesh = {tensor = 2}, train.batch_size = 1} {
  // expected-error @below {{rank 1 has 1.00000000e+00 in the padding of state @w, at [1]}}
  train.state parameter @w {cuts = [#train.cut<axis = "tensor", dimension = 0, groups = 1, size = 3>]}
      : tensor<2xf32> = #train.loaded
  func.func @step() {
    %ones = train.constant dense<1.0> : tensor<2xf32>
    train.commit { @w = %ones : tensor<2xf32> }
    return
  }
}

// -----

module attributes {dist.mesh = {tensor = 2}, train.batch_size = 1} {
  // expected-error @below {{state @w[0] is 1.00000000e+00 on rank 0, but 2.00000000e+00 on rank 1}}
  train.state parameter @w : tensor<1xf32> = 0.0
  func.func @step() {
    %both = train.constant dense<[1.0, 2.0]> : tensor<2xf32>
    %own = dist.take "tensor" %both along [0] groups [1] : (tensor<2xf32>) -> tensor<1xf32>
    train.commit { @w = %own : tensor<1xf32> }
    return
  }
}

// -----

module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 attributes {train.batch_size = 1} {
    train.state parameter @tied : tensor<1xf32> = 1.0
    func.func @step() {
      return
    }
  }
  module @stage1 attributes {train.batch_size = 1} {
    // expected-error @below {{state @tied[0] is 1.00000000e+00 on rank 0, but 3.00000000e+00 on rank 1}}
    train.state parameter @tied : tensor<1xf32> = 3.0
  }
}

// -----

module attributes {dist.mesh = {tensor = 2}, train.batch_size = 1} {
  // expected-error @below {{on this mesh the state's cuts do not lead to its type}}
  train.state parameter @w {cuts = [#train.cut<axis = "tensor", dimension = 0, groups = 1, size = 6>]}
      : tensor<2xf32> = #train.loaded
}

// -----

// expected-error @below {{the mesh has 2 stages, but the module has 1}}
module attributes {dist.mesh = {pipeline = 2}, train.batch_size = 1} {}

// -----

// expected-error @below {{the interpreter runs at most 256 ranks}}
module attributes {dist.mesh = {data = 64, tensor = 8}, train.batch_size = 1} {}
