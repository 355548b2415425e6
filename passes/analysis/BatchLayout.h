#pragma once

#include "mlir/IR/BuiltinOps.h"

#include <cstdint>

namespace dtc {

/// How a module's batch is cut up. Slot s of replica r holds micro-batch s * replicas + r.
struct BatchLayout {
  int64_t batchSize = 1;
  int64_t replicas = 1;
  /// The bound on `?`. Until micro-batches are scheduled, each replica has just one.
  int64_t microBatchSize = 1;
  int64_t slots = 1;

  /// Reports an error unless `dtc-build-step` has run.
  static mlir::FailureOr<BatchLayout> of(mlir::ModuleOp module);
};

} // namespace dtc
