#include "compiler/builder/Diagnostics.h"

#include "dtc/Error.h"

#include <format>

namespace dtc::compiler {
namespace {

std::string located(mlir::Location location, std::string cause) {
  // A diagnostic may quote an attribute, which may be a whole tensor.
  constexpr std::size_t kMaxLength = 2000;
  if (cause.size() > kMaxLength)
    cause.replace(kMaxLength, std::string::npos, "...");
  auto place = location->findInstanceOf<mlir::FileLineColLoc>();
  if (!place)
    return cause;
  if (place.getLine() == 0)
    return std::format("{}: {}", place.getFilename().str(), cause);
  return std::format("{}:{}:{}: {}", place.getFilename().str(), place.getLine(), place.getColumn(),
                     cause);
}

std::string describe(mlir::Diagnostic &diagnostic, const std::string &label) {
  std::string text = located(diagnostic.getLocation(), label + diagnostic.str());
  for (const mlir::Diagnostic &note : diagnostic.getNotes())
    text += '\n' + located(note.getLocation(), "note: " + note.str());
  return text;
}

} // namespace

Diagnostics::Diagnostics(mlir::MLIRContext *context)
    : handler(context, [this](mlir::Diagnostic &diagnostic) {
        const mlir::DiagnosticSeverity severity = diagnostic.getSeverity();
        if (severity == mlir::DiagnosticSeverity::Warning)
          llvm::errs() << describe(diagnostic, "warning: ") << '\n';
        else if (severity != mlir::DiagnosticSeverity::Error)
          llvm::errs() << describe(diagnostic, "remark: ") << '\n';
        else if (firstError.empty())
          firstError = describe(diagnostic, "");
      }) {}

void Diagnostics::check(mlir::LogicalResult result) const {
  if (failed(result))
    throw InputError(firstError);
}

void failAt(mlir::Location location, const llvm::Twine &cause) {
  throw InputError(located(location, cause.str()));
}

} // namespace dtc::compiler
