// Each entry point's communication in program order, with the conditions under which it happens.
#pragma once

#include "passes/verify/Facts.h"

namespace dtc::verify {

/// A loop or branch around an op.
struct Guard {
  mlir::Region *region = nullptr;
  /// For a loop, this covers every trip.
  Fact condition;
};

/// A collective or an exchange, once for each run of the fragment that holds it.
struct Event {
  mlir::Operation *op = nullptr;
  std::optional<int64_t> slot;
  /// The outermost first.
  llvm::SmallVector<Guard, 1> guards;
  /// Of a sparse sum's count.
  Fact nonzeros;
};

/// One list of events for each stage.
using Trace = std::vector<std::vector<Event>>;

/// One trace for each of train::kEntryPoints. A stage that lacks the function has no events.
mlir::FailureOr<std::vector<Trace>> traceEntryPoints(llvm::ArrayRef<mlir::ModuleOp> stages);

} // namespace dtc::verify
