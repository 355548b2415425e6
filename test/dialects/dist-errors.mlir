// RUN: dtc-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{unknown attribute "dist.grid"}}
module attributes {dist.grid} {}

// -----

// expected-error @below {{must give each axis a positive size}}
module attributes {dist.mesh = {data = 0}} {}

// -----

// expected-error @below {{expected replicated, split, partial or varying}}
func.func private @f(tensor<2xf32, #dist.placed<data whole>>)

// -----

// expected-error @below {{must name an axis of the mesh}}
module attributes {dist.mesh = {data = 2}, dist.placed = "tensor"} {}

// -----

// expected-error @below {{dimension 0 is not a fixed one}}
func.func private @f(tensor<?xf32, #dist.placed<tensor split(0)>>)

// -----

// expected-error @below {{3 groups do not divide 8}}
func.func private @f(tensor<8xf32, #dist.placed<tensor split(0, 3)>>)

// -----

!partial = tensor<2xf32, #dist.placed<data partial>>
module attributes {dist.mesh = {data = 2}, dist.placed = "data"} {
  func.func @f(%a: !partial) {
    // expected-error @below {{names axis 'tensor', which the mesh lacks}}
    %0 = dist.all_reduce "tensor" %a : (!partial) -> tensor<2xf32>
    return
  }
}

// -----

!partial = tensor<2xf32, #dist.placed<data partial>>
module attributes {dist.mesh = {data = 2}, dist.placed = "data"} {
  func.func @f(%a: !partial) {
    // expected-error @below {{needs one result for each operand}}
    dist.all_reduce "data" %a : (!partial) -> ()
    return
  }
}

// -----

!partial = tensor<2xf32, #dist.placed<data partial>>
module attributes {dist.mesh = {data = 2}, dist.placed = "data"} {
  func.func @f(%a: tensor<2xf32>) {
    // expected-error @below {{needs an operand that is partial on 'data'}}
    %0 = dist.all_reduce "data" %a : (tensor<2xf32>) -> tensor<2xf32>
    return
  }
}

// -----

!partial = tensor<2xf32, #dist.placed<data partial>>
module attributes {dist.mesh = {data = 2}, dist.placed = "data"} {
  func.func @f(%a: !partial) {
    // expected-error @below {{must give 'tensor<2xf32>'}}
    %0 = dist.all_reduce "data" %a : (!partial) -> !partial
    return
  }
}

// -----

!partial = tensor<2xf32, #dist.placed<data partial>>
module attributes {dist.mesh = {data = 2}, dist.placed = "data"} {
  func.func @f(%a: !partial) {
    // expected-error @below {{needs an operand that is varying on 'data'}}
    %0 = dist.as_partial "data" %a : (!partial) -> !partial
    return
  }
}

// -----

module attributes {dist.mesh = {data = 2}, dist.placed = "data"} {
  func.func @f(%x: tensor<f32>, %y: tensor<bf16>) {
    // expected-error @below {{needs operands of one element type}}
    %0:2 = dist.all_reduce "data" %x, %y : (tensor<f32>, tensor<bf16>) -> (tensor<f32>, tensor<bf16>)
    return
  }
}

// -----

!count = tensor<i64, #dist.placed<data varying>>
!partial = tensor<2xf32, #dist.placed<data partial>>
module attributes {dist.mesh = {data = 2}, dist.placed = "data"} {
  func.func @f(%x: !partial, %count: !count) {
    // expected-error @below {{needs a count that is the same on all ranks}}
    %0 = dist.sparse_all_reduce "data" %x nonzeros %count : (!partial, !count) -> tensor<2xf32>
    return
  }
}

// -----

module attributes {dist.mesh = {pipeline = 2}} {
  func.func @f(%x: tensor<f32>) {
    // expected-error @below {{needs coordinates that rise and lie on its axis}}
    %0 = dist.all_reduce "pipeline" among [0, 2] %x : (tensor<f32>) -> tensor<f32>
    return
  }
}

// -----

module attributes {dist.mesh = {tensor = 2}} {
  func.func @f(%x: tensor<3xf32>) {
    // expected-error @below {{cannot take 'tensor<3xf32>' for a piece of 'tensor<5xf32>'}}
    %0 = dist.all_gather "tensor" %x along [0] groups [1] : (tensor<3xf32>) -> tensor<5xf32>
    return
  }
}

// -----

module attributes {dist.mesh = {tensor = 2}, dist.placed = "tensor"} {
  func.func @f(%x: tensor<4xf32>) {
    // expected-error @below {{needs a partial tensor and its split}}
    %0 = dist.reduce_scatter "tensor" %x along [0] groups [1]
        : (tensor<4xf32>) -> tensor<4xf32, #dist.placed<tensor split(0)>>
    return
  }
}

// -----

module attributes {dist.mesh = {pipeline = 2}} {
  func.func @f(%x: tensor<?xf32>) {
    // expected-error @below {{cannot move 'tensor<?xf32>' in slot -1}}
    dist.exchange "pipeline" send (%x) to [1] slots [-1] receive from [] slots []
        : (tensor<?xf32>) -> ()
    return
  }
}
