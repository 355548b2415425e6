#pragma once

#include "mlir/IR/Diagnostics.h"

#include "llvm/ADT/StringSet.h"

#include <functional>
#include <string>
#include <vector>

namespace dtc::compiler {

/// While it lives, this keeps a context's first error, warnings and remarks, so that they reach the
/// user's code only once MLIR's frames are left behind.
class Diagnostics {
public:
  using Listener = std::function<void(const std::string &)>;

  /// Without `onWarning`, warnings and remarks go to standard error.
  explicit Diagnostics(mlir::MLIRContext *context, Listener onWarning = nullptr);

  /// What the next diagnostics are about, such as "job.yaml:9: strategy.amp". They start with it.
  void setSubject(std::string place) { subject = std::move(place); }

  /// "file:line:column: cause", with a line for each note.
  const std::string &error() const { return firstError; }
  /// Passes on each new notice, then throws the error as an InputError if `result` is a failure.
  void check(mlir::LogicalResult result);

private:
  struct Notice {
    std::string text;
    bool isRemark;
  };

  void record(mlir::Diagnostic &diagnostic);

  Listener onWarning;
  std::string subject;
  std::string firstError;
  std::vector<Notice> newNotices;
  llvm::StringSet<> seenNotices;
  mlir::ScopedDiagnosticHandler handler;
};

/// Throws InputError: "file:line:column: cause".
[[noreturn]] void failAt(mlir::Location location, const llvm::Twine &cause);

} // namespace dtc::compiler
