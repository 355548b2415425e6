// RUN: dtc-opt %s --split-input-file --dtc-verify-communication --verify-diagnostics -o /dev/null

// Starting both before waiting does not help: the receives lie behind the sends in the stream.
!v = memref<4xf32>
module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 {
    func.func @eval() {
      %a = exec.alloc 16
      %b = exec.alloc 16
      %out = exec.view %a : !v
      %in = exec.view %b : !v
      // expected-error @below {{deadlock in @eval: stage 0 waits for stage 1, which waits for stage 0}}
      // expected-note @below {{stage 0 waits here}}
      %0 = exec.exchange "pipeline" send (%out) to [1] slots [0] receive () from [] slots [] : (!v) -> ()
      %1 = exec.exchange "pipeline" send () to [] slots [] receive (%in) from [1] slots [0] : () -> !v
      exec.wait %1
      exec.wait %0
      return
    }
  }
  module @stage1 {
    func.func @eval() {
      %a = exec.alloc 16
      %b = exec.alloc 16
      %out = exec.view %a : !v
      %in = exec.view %b : !v
      // expected-note @below {{stage 1 waits here}}
      %0 = exec.exchange "pipeline" send (%out) to [0] slots [0] receive () from [] slots [] : (!v) -> ()
      %1 = exec.exchange "pipeline" send () to [] slots [] receive (%in) from [0] slots [0] : () -> !v
      exec.wait %1
      exec.wait %0
      return
    }
  }
}

// -----

// Views match by their number of elements.
module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 {
    func.func @step() {
      %a = exec.alloc 16
      %square = exec.view %a : memref<2x2xf32>
      %0 = exec.all_reduce "pipeline" %square : memref<2x2xf32>
      exec.wait %0
      // expected-error @below {{mismatch of size in @step: stage 0 joins all_reduce of f32[4]}}
      %1 = exec.all_reduce "pipeline" %square : memref<2x2xf32>
      exec.wait %1
      return
    }
  }
  module @stage1 {
    func.func @step() {
      %a = exec.alloc 16
      %four = exec.view %a : memref<4xf32>
      %three = exec.view %a : memref<3xf32>
      %0 = exec.all_reduce "pipeline" %four : memref<4xf32>
      exec.wait %0
      // expected-note @below {{but stage 1 joins all_reduce of f32[3]}}
      %1 = exec.all_reduce "pipeline" %three : memref<3xf32>
      exec.wait %1
      return
    }
  }
}

// -----

module attributes {dist.mesh = {data = 2}} {
  func.func @step() {
    %a = exec.alloc 4
    %b = exec.constant dense<false> : tensor<i1>
    %sum = exec.view %a : memref<f32>
    %flag = exec.view %b : memref<i1>
    // expected-error @below {{this ticket may never be waited for}}
    %0 = exec.all_reduce "data" %sum : memref<f32>
    exec.branch %flag : memref<i1> {
      // expected-note @below {{its one use must be a wait in the same block}}
      exec.wait %0
    } else {
    ^empty:
    }
    return
  }
}

// -----

// One kernel tests two halves of a buffer, of which only the first was summed.
!first = memref<f32>
!second = memref<f32, strided<[], offset: 1>>
module attributes {dist.mesh = {data = 2}} {
  train.state optimizer @own per_replica : tensor<2xf32> = 0.0
  exec.kernel @positive(%x: tensor<f32>, %y: tensor<f32>) -> (tensor<i1>, tensor<i1>) {
    %zero = train.constant dense<0.0> : tensor<f32>
    %0 = train.compare gt %x, %zero : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %1 = train.compare gt %y, %zero : (tensor<f32>, tensor<f32>) -> tensor<i1>
    exec.yield %0, %1 : tensor<i1>, tensor<i1>
  }
  func.func @step() {
    %own = exec.declared @own
    %a = exec.alloc 1
    %b = exec.alloc 1
    %first = exec.view %own : !first
    %second = exec.view %own : !second
    %equal = exec.view %a : memref<i1>
    %unequal = exec.view %b : memref<i1>
    %0 = exec.all_reduce "data" %first : !first
    exec.wait %0
    exec.launch @positive(%first, %second) into (%equal, %unequal)
        : (!first, !second) -> (memref<i1>, memref<i1>)
    exec.loop "safe" %equal max_trips 2 : memref<i1> {
      %1 = exec.all_reduce "data" %first : !first
      exec.wait %1
    }
    // expected-note @below {{the loop is here}}
    exec.loop "refine" %equal max_trips 2 : memref<i1> {
      // expected-error @below {{they can disagree on the trips of loop 'refine'}}
      %1 = exec.all_reduce "data" %first : !first
      exec.wait %1
      exec.launch @positive(%first, %second) into (%unequal, %equal)
          : (!first, !second) -> (memref<i1>, memref<i1>)
    }
    return
  }
}
