// RUN: dtc-opt %s --split-input-file --dtc-verify-communication --verify-diagnostics -o /dev/null

// Each replica's rows decide its trips.
!s = tensor<f32>
module attributes {dist.mesh = {data = 2}} {
  train.input @x : tensor<?xf32>
  func.func private @forward() {
    %zero = train.constant dense<0.0> : !s
    %x = train.read @x : tensor<?xf32>
    %mean = train.mean %x over [0] : (tensor<?xf32>) -> !s
    %go = train.compare gt %mean, %zero : (!s, !s) -> tensor<i1>
    // expected-note @below {{the loop is here}}
    train.while "refine" %go max_trips 4 (%zero) : (tensor<i1>, !s) -> !s {
    ^body(%sum: !s):
      // expected-error @below {{some ranks along 'data' may skip this collective: they can disagree on the trips of loop 'refine'}}
      dist.all_reduce "data" %zero : (!s) -> !s
      %again = train.compare gt %sum, %zero : (!s, !s) -> tensor<i1>
      train.yield %again, %mean : tensor<i1>, !s
    }
    return
  }
  func.func @step() {
    train.run @forward[0]() : () -> ()
    return
  }
}

// -----

// Tensor ranks share their rows.
!s = tensor<f32>
module attributes {dist.mesh = {data = 2, tensor = 2}} {
  train.input @x : tensor<?xf32>
  func.func private @forward() {
    %zero = train.constant dense<0.0> : !s
    %x = train.read @x : tensor<?xf32>
    %mean = train.mean %x over [0] : (tensor<?xf32>) -> !s
    %go = train.compare gt %mean, %zero : (!s, !s) -> tensor<i1>
    train.while "refine" %go max_trips 4 (%zero) : (tensor<i1>, !s) -> !s {
    ^body(%sum: !s):
      dist.all_reduce "tensor" %zero : (!s) -> !s
      %again = train.compare gt %sum, %zero : (!s, !s) -> tensor<i1>
      train.yield %again, %mean : tensor<i1>, !s
    }
    return
  }
  func.func @step() {
    train.run @forward[0]() : () -> ()
    return
  }
}

// -----

// Only the condition of the third trip differs.
!s = tensor<f32>
module attributes {dist.mesh = {data = 2}} {
  train.state optimizer @own per_replica : !s = 0.0
  func.func @step() {
    %zero = train.constant dense<0.0> : !s
    %own = train.read @own : !s
    %go = train.compare gt %zero, %zero : (!s, !s) -> tensor<i1>
    // expected-note @below {{the loop is here}}
    train.while "refine" %go max_trips 4 (%zero) : (tensor<i1>, !s) -> !s {
    ^body(%sum: !s):
      // expected-error @below {{some ranks along 'data' may skip this collective: they can disagree on the trips of loop 'refine'}}
      dist.all_reduce "data" %zero : (!s) -> !s
      %again = train.compare gt %sum, %zero : (!s, !s) -> tensor<i1>
      train.yield %again, %own : tensor<i1>, !s
    }
    return
  }
}

// -----

// A sum makes it equal again.
!s = tensor<f32>
module attributes {dist.mesh = {data = 2}} {
  train.state optimizer @own per_replica : !s = 0.0
  func.func @step() {
    %zero = train.constant dense<0.0> : !s
    %own = train.read @own : !s
    %all = dist.all_reduce "data" %own : (!s) -> !s
    %go = train.compare gt %all, %zero : (!s, !s) -> tensor<i1>
    train.while "refine" %go max_trips 4 (%zero) : (tensor<i1>, !s) -> !s {
    ^body(%sum: !s):
      dist.all_reduce "data" %zero : (!s) -> !s
      %again = train.compare gt %sum, %zero : (!s, !s) -> tensor<i1>
      train.yield %again, %all : tensor<i1>, !s
    }
    return
  }
}

// -----

!s = tensor<f32>
module attributes {dist.mesh = {data = 4, shard = 2, copy = 2}} {
  func.func private @forward() {
    %zero = train.constant dense<0.0> : !s
    // expected-error @below {{some ranks along 'shard' may skip this collective: it is in slot 0, which can be empty on some replicas}}
    dist.all_reduce "shard" %zero : (!s) -> !s
    return
  }
  func.func @step() {
    train.run @forward[0]() : () -> ()
    return
  }
}

// -----

!s = tensor<f32>
module attributes {dist.mesh = {data = 4, shard = 2, copy = 2}} {
  func.func @step() {
    %zero = train.constant dense<0.0> : !s
    // expected-error @below {{it is in slot 3}}
    dist.all_reduce "copy" %zero {exec.slot = 3} : (!s) -> !s
    return
  }
}

// -----

// A piece differs along its own axis only.
!s = tensor<f32>
module attributes {dist.mesh = {data = 4, shard = 2, copy = 2}} {
  train.state parameter @w {cuts = [#train.cut<axis = "shard", dimension = 0, groups = 1, size = 2>]}
      : tensor<1xf32> = 0.0
  func.func @step() {
    %zero = train.constant dense<0.0> : !s
    %w = train.read @w : tensor<1xf32>
    %piece = train.reshape %w : (tensor<1xf32>) -> !s
    %go = train.compare gt %piece, %zero : (!s, !s) -> tensor<i1>
    train.if %go : (tensor<i1>) -> tensor<i1> {
      dist.all_reduce "copy" %zero : (!s) -> !s
      train.yield %go : tensor<i1>
    } else {
      train.yield %go : tensor<i1>
    }
    // expected-note @below {{the branch is here}}
    train.if %go : (tensor<i1>) -> tensor<i1> {
      // expected-error @below {{some ranks along 'data' may skip this collective: they can disagree on the condition of a branch}}
      dist.all_reduce "data" %zero : (!s) -> !s
      train.yield %go : tensor<i1>
    } else {
      train.yield %go : tensor<i1>
    }
    return
  }
}

// -----

// A sum over the shards leaves the copies apart.
!s = tensor<f32>
module attributes {dist.mesh = {data = 4, shard = 2, copy = 2}} {
  train.state optimizer @own per_replica : !s = 0.0
  func.func @step() {
    %zero = train.constant dense<0.0> : !s
    %own = train.read @own : !s
    %all = dist.all_reduce "shard" %own : (!s) -> !s
    %go = train.compare gt %all, %zero : (!s, !s) -> tensor<i1>
    train.if %go : (tensor<i1>) -> tensor<i1> {
      dist.all_reduce "shard" %zero : (!s) -> !s
      train.yield %go : tensor<i1>
    } else {
      train.yield %go : tensor<i1>
    }
    // expected-note @below {{the branch is here}}
    train.if %go : (tensor<i1>) -> tensor<i1> {
      // expected-error @below {{some ranks along 'copy' may skip this collective: they can disagree on the condition of a branch}}
      dist.all_reduce "copy" %zero : (!s) -> !s
      train.yield %go : tensor<i1>
    } else {
      train.yield %go : tensor<i1>
    }
    return
  }
}

// -----

// A gathered state is equal.
!s = tensor<f32>
module attributes {dist.mesh = {data = 4, shard = 2, copy = 2}} {
  train.state parameter @w {cuts = [#train.cut<axis = "shard", dimension = 0, groups = 1, size = 2>]}
      : tensor<1xf32> = 0.0
  func.func @step() {
    %zero = train.constant dense<0.0> : !s
    %w = train.read @w : tensor<1xf32>
    %whole = dist.all_gather "shard" %w along [0] groups [1] : (tensor<1xf32>) -> tensor<2xf32>
    %mean = train.mean %whole over [0] : (tensor<2xf32>) -> !s
    %go = train.compare gt %mean, %zero : (!s, !s) -> tensor<i1>
    train.if %go : (tensor<i1>) -> tensor<i1> {
      dist.all_reduce "data" %zero : (!s) -> !s
      train.yield %go : tensor<i1>
    } else {
      train.yield %go : tensor<i1>
    }
    return
  }
}

// -----

!s = tensor<f32>
module attributes {dist.mesh = {tensor = 2}} {
  train.state derived @place : tensor<i64> = #train.coordinate<"tensor">
  func.func @step() {
    %zero = train.constant dense<0.0> : !s
    %place = train.read @place : tensor<i64>
    %real = train.cast %place : (tensor<i64>) -> !s
    %go = train.compare gt %real, %zero : (!s, !s) -> tensor<i1>
    // expected-note @below {{the branch is here}}
    train.if %go : (tensor<i1>) -> tensor<i1> {
      // expected-error @below {{some ranks along 'tensor' may skip this collective: they can disagree on the condition of a branch}}
      dist.all_reduce "tensor" %zero : (!s) -> !s
      train.yield %go : tensor<i1>
    } else {
      train.yield %go : tensor<i1>
    }
    return
  }
}

// -----

// The first step is safe, but it leaves a state that differs.
!s = tensor<f32>
module attributes {dist.mesh = {data = 2}} {
  train.state optimizer @own per_replica : !s = 0.0
  train.state counter @last : !s = 0.0
  func.func @step() {
    %zero = train.constant dense<0.0> : !s
    %own = train.read @own : !s
    %last = train.read @last : !s
    %go = train.compare gt %last, %zero : (!s, !s) -> tensor<i1>
    // expected-note @below {{the branch is here}}
    train.if %go : (tensor<i1>) -> tensor<i1> {
      // expected-error @below {{some ranks along 'data' may skip this collective: they can disagree on the condition of a branch}}
      dist.all_reduce "data" %zero : (!s) -> !s
      train.yield %go : tensor<i1>
    } else {
      train.yield %go : tensor<i1>
    }
    train.commit { @last = %own : !s }
    return
  }
}

// -----

!s = tensor<f32>
module attributes {dist.mesh = {data = 2}} {
  train.state counter @count per_replica : tensor<i64> = 0
  func.func @step() {
    %zero = train.constant dense<0.0> : !s
    %count = train.read @count : tensor<i64>
    // expected-error @below {{mismatch of size: ranks along 'data' can disagree on the nonzeros}}
    dist.sparse_all_reduce "data" %zero nonzeros %count : (!s, tensor<i64>) -> !s
    return
  }
}

// -----

// A difference travels with a message.
!t = tensor<4xf32>
!s = tensor<f32>
module attributes {dist.mesh = {tensor = 2, pipeline = 2}} {
  module @stage0 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      %zero = train.constant dense<0.0> : !s
      %y = dist.exchange "pipeline" send () to [] slots [] receive from [1] slots [-1] : () -> !s
      %go = train.compare gt %y, %zero : (!s, !s) -> tensor<i1>
      // expected-note @below {{the branch is here}}
      train.if %go : (tensor<i1>) -> tensor<i1> {
        // expected-error @below {{some ranks along 'tensor' may skip this collective}}
        dist.all_reduce "tensor" %x : (!t) -> !t
        train.yield %go : tensor<i1>
      } else {
        train.yield %go : tensor<i1>
      }
      return
    }
  }
  module @stage1 {
    func.func @step() {
      %pair = train.constant dense<[0.0, 1.0]> : tensor<2xf32>
      %piece = dist.take "tensor" %pair along [0] groups [1] : (tensor<2xf32>) -> tensor<1xf32>
      %own = train.reshape %piece : (tensor<1xf32>) -> !s
      dist.exchange "pipeline" send (%own) to [0] slots [-1] receive from [] slots [] : (!s) -> ()
      return
    }
  }
}

// -----

!t = tensor<4xf32>
!s = tensor<f32>
module attributes {dist.mesh = {tensor = 2, pipeline = 2}} {
  module @stage0 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      %zero = train.constant dense<0.0> : !s
      %y = dist.exchange "pipeline" send () to [] slots [] receive from [1] slots [-1] : () -> !s
      %go = train.compare gt %y, %zero : (!s, !s) -> tensor<i1>
      train.if %go : (tensor<i1>) -> tensor<i1> {
        dist.all_reduce "tensor" %x : (!t) -> !t
        train.yield %go : tensor<i1>
      } else {
        train.yield %go : tensor<i1>
      }
      return
    }
  }
  module @stage1 {
    func.func @step() {
      %pair = train.constant dense<[0.0, 1.0]> : tensor<2xf32>
      %piece = dist.take "tensor" %pair along [0] groups [1] : (tensor<2xf32>) -> tensor<1xf32>
      %own = train.reshape %piece : (tensor<1xf32>) -> !s
      %all = dist.all_reduce "tensor" %own : (!s) -> !s
      dist.exchange "pipeline" send (%all) to [0] slots [-1] receive from [] slots [] : (!s) -> ()
      return
    }
  }
}

// -----

// Stages agree on what they have summed.
!t = tensor<4xf32>
!s = tensor<f32>
module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      %zero = train.constant dense<0.0> : !s
      %all = dist.all_reduce "pipeline" %zero : (!s) -> !s
      %go = train.compare gt %all, %zero : (!s, !s) -> tensor<i1>
      train.if %go : (tensor<i1>) -> tensor<i1> {
        dist.all_reduce "pipeline" %x : (!t) -> !t
        train.yield %go : tensor<i1>
      } else {
        train.yield %go : tensor<i1>
      }
      return
    }
  }
  module @stage1 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      %zero = train.constant dense<0.0> : !s
      %all = dist.all_reduce "pipeline" %zero : (!s) -> !s
      %go = train.compare gt %all, %zero : (!s, !s) -> tensor<i1>
      train.if %go : (tensor<i1>) -> tensor<i1> {
        dist.all_reduce "pipeline" %x : (!t) -> !t
        train.yield %go : tensor<i1>
      } else {
        train.yield %go : tensor<i1>
      }
      return
    }
  }
}

// -----

!t = tensor<4xf32>
!s = tensor<f32>
module attributes {dist.mesh = {pipeline = 2}} {
  module @stage0 {
    func.func @step() {
      %x = train.constant dense<1.0> : !t
      %zero = train.constant dense<0.0> : !s
      %y = dist.exchange "pipeline" send () to [] slots [] receive from [1] slots [-1] : () -> !s
      %go = train.compare gt %y, %zero : (!s, !s) -> tensor<i1>
      // expected-note @below {{the branch is here}}
      train.if %go : (tensor<i1>) -> tensor<i1> {
        // expected-error @below {{some ranks along 'pipeline' may skip this exchange}}
        dist.exchange "pipeline" send (%x) to [1] slots [0] receive from [] slots [] : (!t) -> ()
        train.yield %go : tensor<i1>
      } else {
        train.yield %go : tensor<i1>
      }
      return
    }
  }
  module @stage1 {
    func.func @step() {
      %zero = train.constant dense<0.0> : !s
      dist.exchange "pipeline" send (%zero) to [0] slots [-1] receive from [] slots [] : (!s) -> ()
      dist.exchange "pipeline" send () to [] slots [] receive from [0] slots [0] : () -> !t
      return
    }
  }
}

// -----

!s = tensor<f32>
module attributes {dist.mesh = {data = 2}} {
  func.func private @forward() {
    %zero = train.constant dense<0.0> : !s
    dist.all_reduce "data" %zero : (!s) -> !s
    // expected-error @below {{the communication of a recursive call cannot be verified}}
    train.run @forward[0]() : () -> ()
    return
  }
  func.func @step() {
    train.run @forward[0]() : () -> ()
    return
  }
}
