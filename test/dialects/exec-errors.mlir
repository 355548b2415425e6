// RUN: dtc-opt %s --split-input-file --verify-diagnostics

exec.kernel @k(%a: tensor<2xf32>) -> tensor<3xf32> {
  // expected-error @below {{must give the kernel's result types}}
  exec.yield %a : tensor<2xf32>
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{names @k, which is not a kernel}}
  %0 = exec.dispatch @k(%a) : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

// expected-note @below {{declared here as}}
exec.kernel @k(%a: tensor<2xf32>) -> tensor<2xf32> {
  exec.yield %a : tensor<2xf32>
}
func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{does not match the type of @k}}
  %0 = exec.dispatch @k(%a) : (tensor<2xf32>) -> tensor<3xf32>
  return
}

// -----

exec.kernel @k(%a: tensor<2xf32>) -> tensor<2xf32> {
  exec.yield %a : tensor<2xf32>
}
func.func @f(%a: tensor<2xf32>) {
  // expected-error @below {{must tie result 0 to an operand of its own}}
  %0 = exec.dispatch @k(%a) tied [-2] : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

// expected-note @below {{declared here as}}
exec.kernel @k(%a: tensor<2xf32>) -> tensor<2xf32> {
  exec.yield %a : tensor<2xf32>
}
func.func @f(%a: memref<3xf32>) {
  // expected-error @below {{does not match the type of @k}}
  exec.launch @k(%a) into (%a) : (memref<3xf32>) -> memref<3xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{names @w, which is not a state or an input}}
  %0 = exec.declared @w
  return
}

// -----

func.func @f(%a: !exec.buffer) {
  // expected-error @below {{needs a fixed offset and fixed strides}}
  %0 = exec.view %a : memref<2xf32, strided<[1], offset: ?>>
  return
}

// -----

func.func @f(%a: !exec.buffer) {
  // expected-error @below {{none negative}}
  %0 = exec.view %a : memref<2xf32, strided<[-1], offset: 1>>
  return
}

// -----

func.func @f() {
  exec.sweep {
    // expected-error @below {{cannot be in a sweep, which holds only launches}}
    %0 = exec.alloc 4
  }
  return
}

// -----

func.func @f(%a: memref<2xf32>) {
  // expected-error @below {{must be waited for exactly once}}
  %0 = exec.all_reduce "data" %a : memref<2xf32>
  return
}
