#include "compiler/builder/Diagnostics.h"

#include "dtc/Error.h"

#include <format>
#include <utility>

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

/// A place with no line is a whole file or a library model, which adds nothing to a subject.
bool hasLine(mlir::Location location) {
  auto place = location->findInstanceOf<mlir::FileLineColLoc>();
  return place && place.getLine() > 0;
}

std::string describe(mlir::Diagnostic &diagnostic, const std::string &subject,
                     const std::string &label) {
  mlir::Location location = diagnostic.getLocation();
  if (!subject.empty() && !hasLine(location))
    location = mlir::UnknownLoc::get(location.getContext());
  std::string text =
      subject + (subject.empty() ? "" : ": ") + located(location, label + diagnostic.str());
  for (const mlir::Diagnostic &note : diagnostic.getNotes())
    text += '\n' + located(note.getLocation(), "note: " + note.str());
  return text;
}

} // namespace

Diagnostics::Diagnostics(mlir::MLIRContext *context, Listener onWarning)
    : onWarning(std::move(onWarning)),
      handler(context, [this](mlir::Diagnostic &diagnostic) { record(diagnostic); }) {}

void Diagnostics::record(mlir::Diagnostic &diagnostic) {
  const bool isRemark = diagnostic.getSeverity() == mlir::DiagnosticSeverity::Remark;
  std::string text =
      isRemark ? describe(diagnostic, "", "remark: ") : describe(diagnostic, subject, "");
  if (diagnostic.getSeverity() != mlir::DiagnosticSeverity::Error) {
    // Passes meet each op of the model several times: in training, in evaluation, and recomputed.
    if (seenNotices.insert(text).second)
      newNotices.push_back({std::move(text), isRemark});
  } else if (firstError.empty()) {
    firstError = std::move(text);
  }
}

void Diagnostics::check(mlir::LogicalResult result) {
  for (const Notice &notice : std::exchange(newNotices, {})) {
    if (onWarning)
      onWarning(notice.text);
    else
      llvm::errs() << (notice.isRemark ? "" : "warning: ") << notice.text << '\n';
  }
  if (failed(result))
    throw InputError(firstError);
}

void failAt(mlir::Location location, const llvm::Twine &cause) {
  throw InputError(located(location, cause.str()));
}

} // namespace dtc::compiler
