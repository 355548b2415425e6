// RUN: dtc-opt %s --split-input-file --dtc-interpret=rows=1 --verify-diagnostics

module attributes {train.batch_size = 1} {
  func.func @step() {
    // expected-error @below {{rank 0: rows and inputs have no meaning outside a slot}}
    %0 = train.rows : tensor<f32>
    return
  }
}

// -----

module attributes {train.batch_size = 1} {
  func.func @step() {
    // expected-error @below {{there is no slot 1: each replica has 1}}
    train.run @step[1]() : () -> ()
    return
  }
}

// -----

module attributes {train.batch_size = 1} {
  func.func @step() {
    // expected-error @below {{calls nest more than 64 deep}}
    train.run @step[0]() : () -> ()
    return
  }
}

// -----

// Rank 1 has no rows, so it returns while rank 0 waits for it.
module attributes {dist.mesh = {data = 2}, train.batch_size = 2} {
  func.func private @fragment() {
    %0 = train.rows : tensor<f32>
    // expected-error @below {{rank 0: rank 1 never joins this communication}}
    %1 = dist.all_reduce "data" %0 : (tensor<f32>) -> tensor<f32>
    return
  }
  func.func @step() {
    train.run @fragment[0]() : () -> ()
    return
  }
}

// -----

// Rank 0 fails while rank 1 waits for it. The failure is what is reported.
module attributes {dist.mesh = {data = 2}, train.batch_size = 2} {
  func.func private @fragment() {
    // expected-error @below {{rank 0: the interpreter has no definition of 'func.call'}}
    func.call @fragment() : () -> ()
    return
  }
  func.func @step() {
    train.run @fragment[0]() : () -> ()
    %0 = train.constant dense<1.0> : tensor<f32>
    %1 = dist.all_reduce "data" %0 : (tensor<f32>) -> tensor<f32>
    return
  }
}

// -----

// The one row at hand would fit, but a full micro-batch would not.
module attributes {train.batch_size = 3} {
  func.func @step() {
    %0 = exec.alloc 8
    // expected-error @below {{element [2] of the view lies outside its buffer of 8 bytes}}
    %1 = exec.view %0 : memref<?xf32>
    return
  }
}

// -----

module attributes {exec.arena_bytes = 64, train.batch_size = 1} {
  func.func @step() {
    // expected-error @below {{the plan gives these 8 bytes no place in the arena of 64}}
    %0 = exec.alloc 8 at 64
    %1 = exec.view %0 : memref<2xf32>
    return
  }
}

// -----

!shifted = memref<2xf32, strided<[1], offset: 1>>
module attributes {train.batch_size = 1} {
  exec.kernel @copy(%x: tensor<2xf32>) -> tensor<2xf32> {
    exec.yield %x : tensor<2xf32>
  }
  func.func @step() {
    %0 = exec.alloc 12
    %1 = exec.view %0 : memref<2xf32>
    %2 = exec.view %0 : !shifted
    // expected-error @below {{output 0 overlaps input 0 without being the same view}}
    exec.launch @copy(%1) into (%2) : (memref<2xf32>) -> !shifted
    return
  }
}

// -----

module attributes {train.batch_size = 1} {
  exec.kernel @copy(%x: tensor<f32>) -> tensor<f32> {
    exec.yield %x : tensor<f32>
  }
  func.func @step() {
    %0 = exec.alloc 4
    %1 = exec.view %0 : memref<f32>
    // expected-error @below {{launches 0 and 1 of the sweep depend on each other}}
    exec.sweep {
      exec.launch @copy(%1) into (%1) : (memref<f32>) -> memref<f32>
      exec.launch @copy(%1) into (%1) : (memref<f32>) -> memref<f32>
    }
    return
  }
}

// -----

module attributes {train.batch_size = 1} {
  func.func @step() {
    %0 = exec.alloc 8
    %1 = exec.view %0 : memref<2xf32>
    %ticket = exec.all_reduce "data" %1 : memref<2xf32>
    // expected-error @below {{this touches memory that communication in flight writes}}
    exec.clear_if_empty [0] %1 : memref<2xf32>
    exec.wait %ticket
    return
  }
}
