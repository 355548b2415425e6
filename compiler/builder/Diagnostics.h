#pragma once

#include "mlir/IR/Diagnostics.h"

#include <string>

namespace dtc::compiler {

/// While it lives, this keeps a context's first error, so that it can be thrown once MLIR's frames
/// are left behind. Warnings and remarks go to standard error.
class Diagnostics {
public:
  explicit Diagnostics(mlir::MLIRContext *context);

  /// "file:line:column: cause", with a line for each note.
  const std::string &error() const { return firstError; }
  /// Throws the error as an InputError if `result` is a failure.
  void check(mlir::LogicalResult result) const;

private:
  std::string firstError;
  mlir::ScopedDiagnosticHandler handler;
};

/// Throws InputError: "file:line:column: cause".
[[noreturn]] void failAt(mlir::Location location, const llvm::Twine &cause);

} // namespace dtc::compiler
