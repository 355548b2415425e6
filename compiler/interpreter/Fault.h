#pragma once

#include "llvm/Support/FormatVariadic.h"

#include <stdexcept>

namespace mlir {
class Operation;
} // namespace mlir

namespace dtc::interpreter {

/// The interpreted program broke a rule. A fault unwinds only the interpreter's own frames, and
/// becomes a diagnostic at the top of its rank.
struct Fault : std::runtime_error {
  /// The innermost op that was running.
  mlir::Operation *op;

  template <typename... Arguments>
  Fault(mlir::Operation *op, const char *format, const Arguments &...arguments)
      : std::runtime_error(llvm::formatv(format, arguments...).str()), op(op) {}

  template <typename... Arguments>
  explicit Fault(const char *format, const Arguments &...arguments)
      : Fault(static_cast<mlir::Operation *>(nullptr), format, arguments...) {}
};

} // namespace dtc::interpreter
